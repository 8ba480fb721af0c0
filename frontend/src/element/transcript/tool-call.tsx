import { Ban, Check, CircleAlert, type IconNode } from "lucide";
import type { ToolCallPart } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Disclosure } from "../controls/disclosure.js";
import { Icon, Spinner } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { useWholePart } from "../hooks.js";
import type { Strings } from "../strings/index.js";
import { Approval } from "./approval.js";
import { Value } from "./value.js";

/** A state with no icon is still under way. */
const STATES: Record<Exclude<ToolCallPart["state"], "awaiting-approval">, [keyof Strings, IconNode?]> = {
  streaming: ["toolPreparing"],
  pending: ["toolWaiting"],
  "awaiting-result": ["toolWaiting"],
  running: ["toolRunning"],
  ok: ["toolDone", Check],
  error: ["toolFailed", CircleAlert],
  denied: ["toolDenied", Ban],
  cancelled: ["toolCancelled", Ban],
};

export function ToolCall({ part }: { part: ToolCallPart }) {
  const strings = useStrings();
  if (part.state === "awaiting-approval") return <Approval part={part} />;
  const [label, icon] = STATES[part.state];
  const summary = (
    <>
      {icon ? <Icon icon={icon} class={part.state} /> : <Spinner />}
      <span class="tool-name">{part.toolName}</span>
      <span>{strings[label]}</span>
    </>
  );
  const remark = part.state === "denied" ? part.approval?.reason : part.error;
  return (
    <div class="tool-call">
      {"args" in part || "result" in part ? (
        <Disclosure summary={summary}>
          <Details part={part} />
        </Disclosure>
      ) : (
        <div class="step">{summary}</div>
      )}
      {remark && <p class="note">{remark}</p>}
    </div>
  );
}

function Details({ part }: { part: ToolCallPart }) {
  const strings = useStrings();
  const { args, result } = useWholePart(part, true, useChat().report);
  return (
    <>
      {args !== undefined && <Value label={strings.arguments} value={args} />}
      {result !== undefined && <Value label={strings.result} value={result} />}
    </>
  );
}
