import type { Outgoing, SessionState } from "../../client/session-state.js";
import type { Input, Message, Run } from "../../client/types.js";

/** A user's message, or all that the agent said between two of them. */
export type Row = QuestionRow | AnswerRow;

export interface QuestionRow {
  key: string;
  message: Message;
  /** False until the log shows it. */
  stored: boolean;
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

export function toRows(state: SessionState): Row[] {
  const rows: Row[] = [];
  let answer: AnswerRow | undefined;
  let opener = "";
  state.messages.forEach((message, index) => {
    const { id, runId } = message;
    if (message.role === "user") {
      rows.push({ key: `q ${id}`, message, stored: true });
      answer = undefined;
      opener = id;
    }
    const next = state.messages[index + 1];
    const endsRun = !runId || next?.runId !== runId;
    const run = runId && endsRun ? state.runs[runId] : undefined;
    if (message.role === "user" && !run) return;
    if (!answer) {
      // Named after the question, so that the row stays the same element when its first message comes.
      answer = { key: `a ${runId} ${opener || id}`, messages: [], lastId: id, live: false };
      rows.push(answer);
      opener = "";
    }
    if (message.role !== "user") answer.messages.push(message);
    Object.assign(answer, { lastId: id, run, live: run !== undefined && run === state.activeRun });
    if (endsRun) answer = undefined;
  });
  for (const { id, runId, input } of state.outgoing.filter((item) => opensNow(item, state))) {
    const parts = [{ id, type: "text" as const, text: inputText(input) }];
    rows.push({ key: `q ${id}`, message: { id, role: "user", parts, createdAt: 0 }, stored: false });
    rows.push({ key: `a ${runId} ${id}`, messages: [], lastId: id, live: true });
  }
  return rows;
}

export function sameRow(a: Row, b: Row): boolean {
  if ("message" in a || "message" in b) return "message" in a && "message" in b && a.message === b.message;
  if (a.run !== b.run || a.live !== b.live || a.lastId !== b.lastId) return false;
  return (
    a.messages.length === b.messages.length &&
    a.messages.every((message, index) => message === b.messages[index])
  );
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
