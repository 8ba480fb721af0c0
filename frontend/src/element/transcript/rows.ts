import { isTerminal, type Outgoing, type SessionState } from "../../client/session-state.js";
import type { Input, Message, Run } from "../../client/types.js";

/** `pending` until the log shows it. */
export type ShownMessage = Message & { pending?: boolean };

/** A user's message, or all that the agent said between two of them. */
export type Row = QuestionRow | AnswerRow;

export interface QuestionRow {
  key: string;
  message: ShownMessage;
}

export interface AnswerRow {
  key: string;
  /** Empty for a run that has said nothing, yet or at all. */
  messages: Message[];
  /** The run's latest message, which may be the user's. */
  lastId: string;
  /** Set on a run's last row, which shows how the run stands. */
  run?: Run;
  /** True while more is expected here. */
  live: boolean;
}

/** The messages to show: the log's, and the one on its way if that will open a turn. */
export function shownMessages(state: SessionState): readonly ShownMessage[] {
  const item = state.outgoing.find((candidate) => opensNow(candidate, state));
  if (!item) return state.messages;
  const parts = [{ id: item.id, type: "text" as const, text: inputText(item.input) }];
  return [
    ...state.messages,
    { id: item.id, runId: item.runId, role: "user", parts, createdAt: 0, pending: true },
  ];
}

export function toRows(messages: readonly ShownMessage[], runs: SessionState["runs"]): Row[] {
  const rows: Row[] = [];
  let answer: AnswerRow | undefined;
  let opener = "";
  messages.forEach((message, index) => {
    const { id, runId, pending = false } = message;
    if (message.role === "user") {
      rows.push({ key: `q ${id}`, message });
      answer = undefined;
      opener = id;
    }
    const endsRun = !runId || messages[index + 1]?.runId !== runId;
    const run = runId && endsRun ? runs[runId] : undefined;
    if (message.role === "user" && !run && !pending) return;
    if (!answer) {
      // Named after the question, so that the row stays the same element when its first message comes.
      answer = { key: `a ${runId} ${opener || id}`, messages: [], lastId: id, live: false };
      rows.push(answer);
      opener = "";
    }
    if (message.role !== "user") answer.messages.push(message);
    Object.assign(answer, { lastId: id, run, live: run ? !isTerminal(run) : pending });
    if (endsRun) answer = undefined;
  });
  return rows;
}

/** Whether something on its way will open a turn at once, rather than wait behind an answer. */
export function opensNow(item: Outgoing, { activeRun, outgoing }: SessionState): boolean {
  if (item.steer || outgoing.find(({ steer }) => !steer) !== item) return false;
  return activeRun?.status !== "running" || activeRun.id === item.runId;
}

export function inputText({ content }: Input): string {
  return content.map((item) => (item.type === "text" && "text" in item ? item.text : "")).join("");
}

export function messageText({ parts }: Message): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}
