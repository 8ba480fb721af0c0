import { ArrowDown } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { SessionState } from "../../client/session-state.js";
import { useChat } from "../chat.js";
import { IconButton } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { Chunk, toChunks } from "./chunk.js";
import { shownMessages } from "./rows.js";
import { Scroller } from "./scroller.js";

export function Transcript({ state, children }: { state: SessionState; children: ComponentChildren }) {
  const strings = useStrings();
  const viewport = useRef<HTMLDivElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const scroller = useRef<Scroller>(null);
  const [away, setAway] = useState(false);

  useLayoutEffect(() => {
    if (viewport.current && content.current)
      scroller.current = new Scroller(viewport.current, content.current, setAway);
    return () => scroller.current?.stop();
  }, []);

  const firstId = state.messages[0]?.id;
  const shownFirstId = useRef(firstId);
  // Measured while rendering, which is the last moment at which the page is as it was.
  if (shownFirstId.current && shownFirstId.current !== firstId) scroller.current?.hold(shownFirstId.current);
  useLayoutEffect(() => {
    shownFirstId.current = firstId;
    scroller.current?.release();
  }, [firstId]);

  const { store } = useChat();
  useEffect(() => {
    let seen = store.getSnapshot().outgoing;
    return store.subscribe(() => {
      const { outgoing } = store.getSnapshot();
      if (outgoing.length > seen.length) scroller.current?.toEnd();
      seen = outgoing;
    });
  }, [store]);

  const [starters] = useState(() => new Set<string>());
  const chunks = toChunks(shownMessages(state), starters);
  return (
    <div class="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a region that scrolls must be reachable by keyboard. */}
      <div ref={viewport} class="viewport" role="log" aria-label={strings.transcript} tabIndex={0}>
        <div ref={content} class="rows">
          {state.olderCursor && <OlderPages cursor={state.olderCursor} />}
          {chunks.map((messages) => (
            <Chunk
              key={messages[0]?.id}
              messages={messages}
              runs={state.runs}
              feedback={state.feedback}
              latest={messages === chunks.at(-1)}
            />
          ))}
          {children}
        </div>
      </div>
      {away && (
        <IconButton
          icon={ArrowDown}
          label={strings.jumpToLatest}
          class="round jump"
          onClick={() => scroller.current?.toEnd()}
        />
      )}
    </div>
  );
}

/** Loads the next older page when it comes near the view. It is a button for when that fails. */
function OlderPages({ cursor }: { cursor: string }) {
  const strings = useStrings();
  const { store, report } = useChat();
  const ref = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    const observer = new IntersectionObserver(
      (entries) => entries.at(-1)?.isIntersecting && store.loadOlder().catch(report),
      { root: ref.current?.closest(".viewport"), rootMargin: "600px 0px" },
    );
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, [store, report, cursor]);
  return (
    <button ref={ref} type="button" class="button older" onClick={() => store.loadOlder().catch(report)}>
      {strings.loadOlder}
    </button>
  );
}
