import { ShieldQuestionMark } from "lucide";
import { useRef } from "preact/hooks";
import type { Answer, ToolCallPart } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Icon } from "../controls/icon.js";
import { useEnvironment } from "../environment.js";
import { useAction, useWholePart } from "../hooks.js";
import { isTouchOnly } from "../keys.js";
import { Value } from "./value.js";

export function Approval({ part }: { part: ToolCallPart }) {
  const { strings, host } = useEnvironment();
  const { store, report } = useChat();
  const [busy, act] = useAction(report);
  const reason = useRef<HTMLInputElement>(null);
  const whole = useWholePart(part, true, report);
  // Nobody can approve arguments of which they have seen only the start.
  const partial = part.truncated !== undefined && whole === part;

  function answer(body: Answer) {
    void act(() => store.answer(part.toolCallId, body));
    // The card is about to go, and would take the focus with it.
    if (!isTouchOnly()) host.shadowRoot?.querySelector<HTMLElement>(".composer textarea")?.focus();
  }

  return (
    <fieldset class="approval" part="approval" aria-label={`${strings.approvalNeeded}: ${part.toolName}`}>
      <div class="approval-title">
        <Icon icon={ShieldQuestionMark} />
        {strings.approvalNeeded}
        <span class="tool-name">{part.toolName}</span>
      </div>
      {Object.keys(whole.args ?? {}).length > 0 && <Value value={whole.args} />}
      <div class="buttons">
        <input ref={reason} class="field" aria-label={strings.denyReason} placeholder={strings.denyReason} />
        <button
          type="button"
          class="button"
          disabled={busy}
          onClick={() => answer({ approved: false, reason: reason.current?.value.trim() || undefined })}
        >
          {strings.deny}
        </button>
        <button
          type="button"
          class="button primary"
          disabled={busy || partial}
          onClick={() => answer({ approved: true })}
        >
          {strings.approve}
        </button>
      </div>
    </fieldset>
  );
}
