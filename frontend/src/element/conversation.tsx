import { PanelLeft, SquarePen } from "lucide";
import { useState } from "preact/hooks";
import type { SessionState } from "../client/session-state.js";
import { useChat } from "./chat.js";
import { Composer } from "./composer/composer.js";
import { IconButton, Spinner } from "./controls/icon.js";
import { useEnvironment, useStrings } from "./environment.js";
import { useStorePerFrame } from "./hooks.js";
import { describeError } from "./strings/index.js";
import { Transcript } from "./transcript/transcript.js";

export function Conversation({ covered, onShowSidebar }: { covered: boolean; onShowSidebar?(): void }) {
  const { strings, sidebar, suggestions } = useEnvironment();
  const { store, draft, open } = useChat();
  const state = useStorePerFrame(store);
  const [dragging, setDragging] = useState(false);
  // An edit of the first message empties the list for a moment, which must not bring the greeting back.
  const blank = state.messages.length + state.outgoing.length === 0 && Object.keys(state.runs).length === 0;
  const empty = blank && (state.status === "new" || state.status === "ready");

  function onDrag(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setDragging(event.type === "dragover");
    if (event.type === "drop") draft.attach(event.dataTransfer.files);
  }

  return (
    <section
      class={empty ? "conversation empty" : "conversation"}
      aria-label={strings.chat}
      inert={covered}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      {open && (
        <div class="bar">
          {onShowSidebar && (
            <IconButton
              class="show-sidebar"
              icon={PanelLeft}
              label={strings.showSidebar}
              onClick={onShowSidebar}
            />
          )}
          <span class="bar-title">{state.session?.title}</span>
          {(onShowSidebar || !sidebar) && (
            <IconButton icon={SquarePen} label={strings.newChat} onClick={() => open()} />
          )}
        </div>
      )}
      <Transcript state={state}>
        {empty && <h2 class="greeting">{strings.greeting}</h2>}
        {blank && <Placeholder state={state} />}
      </Transcript>
      {state.status !== "missing" && <Composer state={state} />}
      {empty && (
        <div class="suggestions">
          {suggestions.map((text) => (
            <button key={text} type="button" class="button" onClick={() => draft.sendAside(text, store)}>
              {text}
            </button>
          ))}
        </div>
      )}
      {dragging && <div class="drop-zone">{strings.dropFiles}</div>}
    </section>
  );
}

function Placeholder({ state }: { state: SessionState }) {
  const strings = useStrings();
  const { store, open } = useChat();
  if (state.status === "loading") {
    return (
      <div class="placeholder delayed" role="status">
        <Spinner />
        {strings.loading}
      </div>
    );
  }
  if (state.status !== "missing" && !state.error) return null;
  return (
    <div class="placeholder" role="alert">
      {state.error ? describeError(state.error, strings) : strings.missing}
      <button type="button" class="button" onClick={() => (state.error ? store.reload() : open?.())}>
        {state.error ? strings.retry : strings.startNewChat}
      </button>
    </div>
  );
}
