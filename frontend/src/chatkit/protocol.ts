import type { HistoryResult, Input, Message, Part, Phase, Run, SessionEvent } from "../client/types.js";

export type ProtocolUpdate =
  | { type: "message"; message: Message }
  | { type: "delta"; messageId: string; partId: string; text: string }
  | { type: "phase"; phase: Phase }
  | { type: "completed" }
  | { type: "failed"; error: Run["error"] }
  | { type: "interrupted"; reason?: string };

/** What a subscription yields. The feed has already worked out the updates, so decoding has no state. */
export interface Frame {
  runId: string;
  /** True on the first frame of a run. */
  startsRun: boolean;
  updates: ProtocolUpdate[];
  /** Our own event, for `transformOutput`. Frames that catch up after a gap have none. */
  event?: SessionEvent;
}

/** The `data` of a part of kind `APPROVAL_KIND`. */
export interface Approval {
  sessionId: string;
  runId: string;
  toolCallId: string;
  toolName: string;
  args: unknown;
}

export const APPROVAL_KIND = "chatkit.approval";

const TERMINAL = ["completed", "failed", "interrupted"];

export const protocol = {
  encodeInput: (input: Input): Input => input,
  decodeEvent: (frame: Frame): ProtocolUpdate[] => frame.updates,
  decodeHistory: (page: HistoryResult): HistoryResult => page,
  identifyEvent: ({ runId, startsRun, updates }: Frame) => ({
    runId,
    startsRun,
    endsResponse: updates.some(({ type }) => TERMINAL.includes(type)),
  }),
};

/** Where a run stands, as one update. */
export function runUpdate(run: Run): ProtocolUpdate {
  switch (run.status) {
    case "completed":
      return { type: "completed" };
    case "failed":
      return { type: "failed", error: run.error };
    case "interrupted":
      return { type: "interrupted", reason: run.interruptReason };
    default:
      return { type: "phase", phase: run.phase };
  }
}

/** ChatKit has no approvals, so each open one is added as a data part for the app to render. */
export function withApprovals(sessionId: string, message: Message): Message {
  const parts = message.parts.flatMap((part): Part[] => {
    if (part.type !== "tool-call" || part.state !== "awaiting-approval" || !message.runId) return [part];
    const { toolCallId, toolName, args } = part;
    const data: Approval = { sessionId, runId: message.runId, toolCallId, toolName, args };
    return [part, { id: `${part.id}:approval`, type: "data", kind: APPROVAL_KIND, data }];
  });
  return { ...message, parts };
}
