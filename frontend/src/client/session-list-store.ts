import type { ChatClient, SessionChanges, SessionQuery } from "./client.js";
import { type ChatError, hasCode, toChatError } from "./errors.js";
import { put } from "./fold.js";
import { Store } from "./store.js";
import type { SessionInfo, WatchEvent } from "./types.js";
import { backoff, pause } from "./wait.js";

export interface SessionListState {
  status: "loading" | "ready" | "failed";
  error?: ChatError;
  query: SessionQuery;
  /** Pinned first, then the latest. */
  sessions: readonly SessionInfo[];
  /** Where the next page starts; absent when there is none. */
  cursor?: string;
}

const REFRESH_MS = 15_000;
const BUSY_REFRESH_MS = 3000;
const REFUSED_MS = 60_000;

/** The session list, kept current by the socket's hints, or by asking again where there is no socket. */
export class SessionListStore extends Store<SessionListState> {
  private pages = 1;
  /** Hints that arrived during the latest request, which its answer may predate. */
  private hints?: WatchEvent[];

  constructor(
    private readonly client: ChatClient,
    query: SessionQuery = {},
  ) {
    super({ status: "loading", query, sessions: [] });
  }

  /** Change some of the filters. */
  filter(query: SessionQuery): Promise<void> {
    this.pages = 1;
    this.set({ query: { ...this.state.query, ...query }, cursor: undefined });
    return this.refresh();
  }

  async loadMore(): Promise<void> {
    const { query, cursor } = this.state;
    if (!cursor) return;
    try {
      const page = await this.client.listSessions({ ...query, cursor });
      if (this.state.query !== query || this.state.cursor !== cursor) return;
      this.pages++;
      const sessions = page.sessions.reduce((all, session) => put(all, session), this.state.sessions);
      this.set({ sessions, cursor: page.hasMore ? page.cursor : undefined });
    } catch (error) {
      this.set({ status: "failed", error: toChatError(error) });
    }
  }

  /** Read again as many pages as are open. */
  async refresh(): Promise<void> {
    const hints: WatchEvent[] = [];
    this.hints = hints;
    const sessions = new Map<string, SessionInfo>();
    let cursor: string | undefined;
    try {
      for (let count = 0; count === 0 || (cursor && count < this.pages); count++) {
        const page = await this.client.listSessions({ ...this.state.query, cursor });
        if (this.hints !== hints) return;
        for (const session of page.sessions) sessions.set(session.id, session);
        cursor = page.hasMore ? page.cursor : undefined;
      }
      this.hints = undefined;
      this.set({ status: "ready", error: undefined, sessions: [...sessions.values()], cursor });
      for (const hint of hints) this.apply(hint);
    } catch (error) {
      if (this.hints !== hints) return;
      this.hints = undefined;
      this.set({ status: "failed", error: toChatError(error) });
    }
  }

  async update(sessionId: string, changes: SessionChanges): Promise<void> {
    this.put(await this.client.updateSession(sessionId, changes));
  }

  async markRead(sessionId: string): Promise<void> {
    this.put(await this.client.markRead(sessionId));
  }

  async delete(sessionId: string): Promise<void> {
    await this.client.deleteSession(sessionId).catch((error) => {
      if (!hasCode(error, "not_found")) throw error;
    });
    this.apply({ type: "session.deleted", sessionId });
  }

  /** Take in a session that you learnt of elsewhere, such as from its `SessionStore`. */
  put(session: SessionInfo): void {
    this.apply({ type: "session.updated", sessionId: session.id, session });
  }

  protected override async connect(signal: AbortSignal): Promise<void> {
    await this.refresh();
    for (let failures = 0; !signal.aborted; ) {
      let watched = false;
      const onLive = () => {
        watched = true;
        void this.refresh();
      };
      try {
        await this.client.watch({ signal, onLive, onEvent: (event) => this.apply(event) });
        failures = 0;
      } catch (error) {
        await pause(toChatError(error).passing ? backoff(failures++) : REFUSED_MS, signal);
        continue;
      }
      const busy = watched || this.state.sessions.some(({ status }) => status === "running");
      await pause(busy ? BUSY_REFRESH_MS : REFRESH_MS, signal);
      if (!watched && !signal.aborted && !globalThis.document?.hidden) await this.refresh();
    }
  }

  private apply(event: WatchEvent): void {
    this.hints?.push(event);
    const known = this.state.sessions.find(({ id }) => id === event.sessionId);
    const sessions = this.state.sessions.filter((session) => session !== known);
    const { session } = event;
    if (session) {
      if (known && known.updatedAt > session.updatedAt) return;
      const { q, agent, archived = false } = this.state.query;
      // Only the server can tell what a search matches.
      const matches = (known || !q) && session.archived === archived && (!agent || session.agent === agent);
      if (matches) sessions.push(session);
    }
    sessions.sort((a, b) => Number(b.pinned) - Number(a.pinned) || b.updatedAt - a.updatedAt);
    this.set({ sessions });
  }
}
