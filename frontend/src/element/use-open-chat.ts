import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { SessionListStore } from "../client/session-list-store.js";
import { isTerminal } from "../client/session-state.js";
import { SessionStore } from "../client/session-store.js";
import type { SessionInfo } from "../client/types.js";
import type { Chat } from "./chat.js";
import { Drafts } from "./composer/draft-store.js";
import { type Environment, useEnvironment } from "./environment.js";
import { navigationFor } from "./navigation.js";

/** The open session, kept in step with the address, the session list and the host page. */
export function useOpenChat(list: SessionListStore): Chat {
  const latest = useEnvironment();
  // What is read from here either never changes or restarts the whole app when it does.
  const [environment] = useState(latest);
  const [navigation] = useState(() => navigationFor(environment));
  const [drafts] = useState(() => new Drafts(environment));
  const [target, setTarget] = useState(() => ({
    id: navigation ? navigation.read() : environment.sessionId,
  }));

  const chat = useMemo((): Chat => {
    const draft = drafts.of(target.id);
    function open(id?: string) {
      if (id === store.id) return;
      if (store.getSnapshot().status === "missing") draft.handOver(drafts.of());
      navigation?.write(id, "push");
      setTarget({ id });
    }
    const store = createStore(environment, target.id);
    return { store, draft, report: (error) => draft.report(error), open: navigation && open };
  }, [environment, navigation, drafts, target]);

  useEffect(() => navigation?.listen?.(() => setTarget({ id: navigation.read() })), [navigation]);

  useLayoutEffect(() => {
    const { store, draft } = chat;
    let known: SessionInfo | undefined;
    function markRead() {
      const unread = known?.status === "completed" || known?.status === "error";
      // If this fails the session just stays unread.
      if (unread && !document.hidden) list.markRead(store.id).catch(() => {});
    }
    const unsubscribe = store.subscribe(() => {
      const state = store.getSnapshot();
      draft.dropIfDelivered(state);
      if (!state.session || state.session === known) return;
      if (!known && !target.id) {
        drafts.adopt(store.id);
        navigation?.write(store.id, "replace");
      }
      if (!known) notify(environment, "chatkit-session", state.session);
      known = state.session;
      list.put(known);
      markRead();
    });
    document.addEventListener("visibilitychange", markRead);
    return () => {
      document.removeEventListener("visibilitychange", markRead);
      unsubscribe();
    };
  }, [environment, navigation, drafts, target, chat, list]);

  return chat;
}

function createStore(environment: Environment, id?: string): SessionStore {
  return new SessionStore(environment.client, {
    id,
    // The session that the host names may not exist yet. One from a link has to.
    create: !id || id === environment.sessionId ? { agent: environment.agent } : undefined,
    context: environment.getContext,
    tools: environment.getTools,
    onEvent(event) {
      if ("run" in event && isTerminal(event.run)) notify(environment, "chatkit-run-finished", event.run);
    },
  });
}

function notify({ host }: Environment, name: string, detail: unknown): void {
  host.dispatchEvent(new CustomEvent(name, { detail, bubbles: true }));
}
