import { ArrowUp, CornerDownRight, Paperclip, Square } from "lucide";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { SessionState } from "../../client/session-state.js";
import { useChat } from "../chat.js";
import { Icon, IconButton } from "../controls/icon.js";
import { TextBox } from "../controls/text-box.js";
import { useEnvironment } from "../environment.js";
import { useStore } from "../hooks.js";
import { isTouchOnly } from "../keys.js";
import { DraftFiles } from "./draft-files.js";
import { Notices } from "./notices.js";
import { Queue } from "./queue.js";

export function Composer({ state }: { state: SessionState }) {
  const { strings, host, sidebar } = useEnvironment();
  const { store, draft, report } = useChat();
  const written = useStore(draft);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const answering = state.activeRun?.status === "running";
  const stoppable = state.activeRun !== undefined || state.outgoing.some(({ steer }) => !steer);
  const drafting = written.text !== "" || written.attachments.length + written.uploads.length > 0;

  useLayoutEffect(() => {
    // An embedded chat must not take the focus from the page around it as that loads.
    const ours = sidebar || navigator.userActivation?.isActive;
    const free = document.activeElement === document.body || document.activeElement === host;
    if (ours && free && !isTouchOnly()) box.current?.focus({ preventScroll: true });
  }, [host, sidebar]);

  function act(action: Promise<void>) {
    action.catch(report);
    if (!isTouchOnly()) box.current?.focus();
  }

  function onPaste(event: ClipboardEvent) {
    const data = event.clipboardData;
    // Office programs put a picture of the copied text beside the text itself.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    draft.attach(data.files);
  }

  const send = () => act(draft.submit(store, "send"));
  return (
    <div class="dock">
      <Notices state={state} problem={written.problem} onResend={send} />
      <Queue state={state} />
      <div class="composer" part="composer">
        <DraftFiles attachments={written.attachments} uploads={written.uploads} />
        <TextBox
          box={box}
          label={strings.message}
          placeholder={answering ? strings.placeholderBusy : strings.placeholder}
          value={written.text}
          onChange={(text) => draft.write(text)}
          onSubmit={send}
          onPaste={onPaste}
        />
        <div class="composer-buttons">
          <IconButton
            icon={Paperclip}
            label={strings.attach}
            class="attach"
            onClick={() => picker.current?.click()}
          />
          <input
            ref={picker}
            type="file"
            multiple
            hidden
            onChange={({ currentTarget }) => {
              draft.attach(currentTarget.files ?? []);
              currentTarget.value = "";
            }}
          />
          {answering && drafting && (
            <button
              type="button"
              class="button"
              title={strings.steerHint}
              disabled={!draft.sendable}
              onClick={() => act(draft.submit(store, "steer"))}
            >
              <Icon icon={CornerDownRight} />
              {strings.steer}
            </button>
          )}
          {stoppable && (
            <IconButton
              icon={Square}
              label={strings.stop}
              class={drafting ? "round stop" : "round stop primary"}
              // Stop appears where Send was, so the second half of a double click must not count.
              onClick={(event) => event.detail < 2 && act(store.abort())}
            />
          )}
          {(drafting || !stoppable) && (
            <IconButton
              icon={ArrowUp}
              label={strings.send}
              title={answering ? strings.queueHint : strings.send}
              class="round primary"
              disabled={!draft.sendable}
              onClick={send}
            />
          )}
        </div>
      </div>
    </div>
  );
}
