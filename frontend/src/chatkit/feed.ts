import type { ChatClient } from "../client/client.js";
import { ChatError } from "../client/errors.js";
import { isTerminal, type SessionState } from "../client/session-state.js";
import { SessionStore } from "../client/session-store.js";
import type { HistoryResult, Message, SessionEvent } from "../client/types.js";
import { type Frame, type ProtocolUpdate, runUpdate, withApprovals } from "./protocol.js";
import { Queue } from "./queue.js";

/** One ChatKit subscription: a `SessionStore`, whose changes go out as frames. */
export class Feed {
  readonly frames: Queue<{ data: Frame; eventId?: string }>;
  /** Resolves once no later event can be missed. */
  readonly ready: Promise<void>;
  readonly store: SessionStore;
  /** Runs that this page started, each with whether ChatKit's copy of its user message has our id. */
  readonly ownRuns = new Map<string, boolean>();
  private readonly announced = new Set<string>();
  private previous?: SessionState;
  /**
   * ChatKit buffers frames while it loads the history, and applies them on top. A delta would then be
   * there twice, so whole messages go out until the history has been read.
   */
  private historyRead = false;

  constructor(
    client: ChatClient,
    sessionId: string,
    private readonly hooks: { onReset(): void; onEnd(): void },
  ) {
    this.store = new SessionStore(client, {
      id: sessionId,
      onEvent: (event) => this.relay(event),
      onLoad: () => this.catchUp(),
    });
    let unsubscribe = () => {};
    this.frames = new Queue(() => {
      unsubscribe();
      hooks.onEnd();
    });
    this.ready = new Promise((resolve, reject) => {
      unsubscribe = this.store.subscribe(() => {
        const { status, error } = this.store.getSnapshot();
        if (status === "ready") resolve();
        if (status !== "failed" && status !== "missing") return;
        const reason = error ?? new ChatError({ code: "not_found", message: "There is no such session." });
        this.frames.end(reason);
        reject(reason);
      });
    });
  }

  /** The first history page, taken from the store so that it ends exactly where the frames go on. */
  history(): HistoryResult | undefined {
    const { session, messages, runs, activeRun, olderCursor } = this.store.getSnapshot();
    if (!session) return undefined;
    this.historyRead = true;
    const shown = new Set(messages.map(({ runId }) => runId));
    return {
      session,
      messages: [...messages],
      hasMore: olderCursor !== undefined,
      cursor: olderCursor,
      // A run that started but has no message left was replaced.
      runSnapshots: Object.values(runs).filter(
        (run) => isTerminal(run) && (shown.has(run.id) || !run.startedAt),
      ),
      activeRun: activeRun ? { runId: activeRun.id, eventId: this.store.eventId } : null,
    };
  }

  /** Send a run as it stands: its messages whole, then its phase or its end. */
  replay(runId: string): boolean {
    const { messages, runs } = this.store.getSnapshot();
    const run = runs[runId];
    if (!run) return false;
    const own = messages.filter((message) => message.runId === runId);
    this.emit(runId, [...own.flatMap((message) => this.whole(message)), runUpdate(run)]);
    return true;
  }

  private relay(event: SessionEvent): void {
    this.previous = this.store.getSnapshot();
    if (event.type === "history.replaced") {
      if (!this.ownRuns.has(event.runId ?? "")) this.hooks.onReset();
    } else if (event.runId) {
      this.emit(event.runId, this.updatesFor(event), event);
    } else if (event.type === "message") {
      this.hooks.onReset();
    }
  }

  private updatesFor(event: SessionEvent): ProtocolUpdate[] {
    if ("run" in event) return [runUpdate(event.run)];
    if (event.type === "phase") return [{ type: "phase", phase: event.phase }];
    if (event.type === "message") return this.whole(event.message);
    if (event.type === "delta" && this.historyRead) {
      return [{ type: "delta", messageId: event.messageId, partId: event.partId, text: event.text }];
    }
    const { messages } = this.store.getSnapshot();
    const message = "messageId" in event && messages.findLast(({ id }) => id === event.messageId);
    return message ? this.whole(message) : [];
  }

  /** After a `reset`, send again every run that was unfinished or unknown before it. */
  private catchUp(): void {
    const before = this.previous;
    const now = this.store.getSnapshot();
    this.previous = now;
    if (!before) return;
    const runIds = [...now.messages.map(({ runId }) => runId), ...Object.keys(now.runs)];
    for (const runId of new Set(runIds)) {
      const known = runId && before.runs[runId];
      if (runId && !(known && isTerminal(known))) this.replay(runId);
    }
    const last = before.messages.at(-1);
    const kept = now.messages.some(({ id, runId }) => id === last?.id && runId === last.runId);
    if (last && !kept) this.hooks.onReset();
  }

  private whole(message: Message): ProtocolUpdate[] {
    const opensRun = message.role === "user" && !message.metadata?.steer;
    // ChatKit already shows this message, under an id that we were not told.
    if (opensRun && this.ownRuns.get(message.runId ?? "") === false) return [];
    return [{ type: "message", message: withApprovals(this.store.id, message) }];
  }

  private emit(runId: string, updates: ProtocolUpdate[], event?: SessionEvent): void {
    const startsRun = !this.announced.has(runId);
    this.announced.add(runId);
    this.frames.push({ data: { runId, startsRun, updates, event }, eventId: event?.eventId });
  }
}
