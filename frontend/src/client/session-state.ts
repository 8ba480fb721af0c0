import type { ChatError } from "./errors.js";
import { fold, put } from "./fold.js";
import type { Feedback, HistoryResult, Input, Message, Run, SessionEvent, SessionInfo } from "./types.js";

/** Something sent from here that the log does not show yet. */
export interface Outgoing {
  /** The id that its message will have. */
  id: string;
  input: Input;
  runId: string;
  steer: boolean;
}

export interface SessionState {
  /** "new" is a session that the first send will create; "missing" one that is deleted or unknown. */
  status: "new" | "loading" | "ready" | "missing" | "failed";
  /** Why the status is "failed". */
  error?: ChatError;
  /** True while the server cannot be reached. The store keeps trying. */
  offline: boolean;
  session?: SessionInfo;
  messages: readonly Message[];
  runs: Readonly<Record<string, Run>>;
  activeRun?: Run;
  queuedRuns: readonly Run[];
  outgoing: readonly Outgoing[];
  feedback: Readonly<Record<string, Feedback | undefined>>;
  /** Where the next older page starts; absent when there is none. */
  olderCursor?: string;
}

export const EMPTY: Omit<SessionState, "status"> = {
  offline: false,
  session: undefined,
  messages: [],
  runs: {},
  activeRun: undefined,
  queuedRuns: [],
  outgoing: [],
  feedback: {},
  olderCursor: undefined,
};

export function isTerminal(run: Run): boolean {
  return run.status === "completed" || run.status === "failed" || run.status === "interrupted";
}

export function withFirstPage(state: SessionState, page: HistoryResult): SessionState {
  const { session, currentRun, queuedRuns = [] } = page;
  const runs = byId(currentRun ? [currentRun, ...queuedRuns] : queuedRuns);
  const start = { ...EMPTY, session, runs, queuedRuns, activeRun: currentRun, outgoing: state.outgoing };
  return withoutArrived(withOlderPage({ ...start, status: "ready", error: undefined }, page));
}

export function withOlderPage(state: SessionState, page: HistoryResult): SessionState {
  return {
    ...state,
    messages: [...page.messages, ...state.messages],
    runs: { ...byId(page.runSnapshots), ...state.runs },
    feedback: page.feedback ? { ...page.feedback, ...state.feedback } : state.feedback,
    olderCursor: page.hasMore ? page.cursor : undefined,
  };
}

export function withEvent(state: SessionState, event: SessionEvent): SessionState {
  if (event.type === "session.updated") return { ...state, session: event.session };
  if ("run" in event) return withoutArrived(withRun(state, event.run));
  if (event.type !== "phase") return withoutArrived({ ...state, messages: fold(state.messages, event) });
  if (!state.activeRun || state.activeRun.id !== event.runId) return state;
  const status = event.phase === "waiting" ? "waiting" : "running";
  return withRun(state, { ...state.activeRun, phase: event.phase, status });
}

function withRun(state: SessionState, run: Run): SessionState {
  const runs = { ...state.runs, [run.id]: run };
  if (run.status === "queued") return { ...state, runs, queuedRuns: put(state.queuedRuns, run) };
  const queuedRuns = state.queuedRuns.filter(({ id }) => id !== run.id);
  const other = state.activeRun?.id === run.id ? undefined : state.activeRun;
  return { ...state, runs, queuedRuns, activeRun: isTerminal(run) ? other : run };
}

/** Drop from `outgoing` what the log now shows, as a message or as a queued or finished run. */
export function withoutArrived(state: SessionState): SessionState {
  const outgoing = state.outgoing.filter(({ id, runId, steer }) => {
    if (state.messages.findLast((message) => message.id === id)) return false;
    return steer || !Object.hasOwn(state.runs, runId) || state.activeRun?.id === runId;
  });
  return outgoing.length === state.outgoing.length ? state : { ...state, outgoing };
}

function byId(runs: readonly Run[]): Record<string, Run> {
  return Object.fromEntries(runs.map((run) => [run.id, run]));
}
