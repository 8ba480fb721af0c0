import type { ChatClient, NewSession } from "./client.js";
import { type ClientTool, ClientTools } from "./client-tools.js";
import { hasCode, toChatError } from "./errors.js";
import { put } from "./fold.js";
import { newId } from "./ids.js";
import {
  EMPTY,
  isTerminal,
  type Outgoing,
  type SessionState,
  withEvent,
  withFirstPage,
  withOlderPage,
  withoutArrived,
} from "./session-state.js";
import { Store } from "./store.js";
import type { Answer, Feedback, Input, Metadata, Run, SessionEvent } from "./types.js";
import { backoff, pause } from "./wait.js";

export interface SessionOptions {
  /** Without an id the store is a new session, which its first send creates. */
  id?: string;
  /** What to create the session with. With an `id`, this also lets that session not exist yet. */
  create?: Omit<NewSession, "id">;
  /** Asked at each send. Reaches the agent as `ctx.client_context`. */
  context?(): Metadata | undefined;
  tools?(): readonly ClientTool[];
  /** Called after each event has been applied. */
  onEvent?(event: SessionEvent): void;
  /** Called after the state has been replaced by a fresh history page. */
  onLoad?(): void;
}

/** Repeat these ids to repeat a send safely, even after a reload. */
export interface SendIds {
  runId?: string;
  messageId?: string;
}

/** One session, kept current: a history page, then every later event. */
export class SessionStore extends Store<SessionState> {
  readonly id: string;
  private readonly tools: ClientTools;
  private sending: Promise<unknown> = Promise.resolve();
  private readonly accepted = new WeakSet<Outgoing>();
  private loadingOlder?: Promise<void>;
  private lastEventId = "0";

  constructor(
    private readonly client: ChatClient,
    private readonly options: SessionOptions = {},
  ) {
    super({ ...EMPTY, status: options.id ? "loading" : "new" });
    this.id = options.id ?? newId();
    this.tools = new ClientTools(client, this.id, options.tools ?? (() => []));
  }

  /** The last event that the state includes. */
  get eventId(): string {
    return this.lastEventId;
  }

  /** Send a message. During a run, it is queued. */
  send(input: Input | string, { runId = newId(), messageId = newId() }: SendIds = {}): Promise<Run> {
    return this.dispatch({ id: messageId, input: toInput(input), runId, steer: false }, async () => {
      if (!this.state.session && (this.options.create || !this.options.id)) {
        const session = await this.client.createSession({ ...this.options.create, id: this.id });
        this.set({ session, status: "ready" });
        this.restart();
      }
      return this.client.send(this.id, input, { ...this.runOptions(runId), messageId });
    });
  }

  /** Add to the active run. If that has just ended, this is an ordinary send. */
  async steer(input: Input | string, { runId, messageId = newId() }: SendIds = {}): Promise<Run> {
    const active = this.state.activeRun;
    try {
      if (active) {
        const outgoing = { id: messageId, input: toInput(input), runId: active.id, steer: true };
        return await this.dispatch(outgoing, () => this.client.steer(this.id, active.id, input, messageId));
      }
    } catch (error) {
      if (!hasCode(error, "run_finished")) throw error;
    }
    return this.send(input, { runId, messageId });
  }

  edit(messageId: string, input: Input | string): Promise<Run> {
    return this.client.edit(this.id, messageId, input, this.runOptions(newId()));
  }

  regenerate(messageId: string): Promise<Run> {
    return this.client.regenerate(this.id, messageId, this.runOptions(newId()));
  }

  /** Stop a run or cancel a queued one. The default is the active run, or else the one being sent. */
  async abort(runId = this.state.activeRun?.id ?? this.state.outgoing[0]?.runId): Promise<void> {
    if (!runId) return;
    if (this.state.outgoing.some((item) => item.runId === runId && !item.steer)) {
      await this.sending;
      // If the send was refused, there is nothing to stop.
      if (!this.state.runs[runId] && !this.state.outgoing.some((item) => item.runId === runId)) return;
    }
    await this.client.abort(this.id, runId);
  }

  async answer(toolCallId: string, answer: Answer): Promise<void> {
    const message = this.state.messages.findLast(({ parts }) =>
      parts.some((part) => part.type === "tool-call" && part.toolCallId === toolCallId),
    );
    if (!message?.runId) throw new RangeError(`No loaded message has the tool call ${toolCallId}.`);
    await this.client.answer(this.id, message.runId, toolCallId, answer);
  }

  async setFeedback(messageId: string, feedback: Feedback | null): Promise<void> {
    await this.client.setFeedback(this.id, messageId, feedback);
    this.set({ feedback: { ...this.state.feedback, [messageId]: feedback ?? undefined } });
  }

  loadOlder(): Promise<void> {
    const cursor = this.state.olderCursor;
    if (!cursor) return Promise.resolve();
    this.loadingOlder ??= this.client
      .history(this.id, { cursor })
      .then((page) => {
        // A reload in the meantime has moved the cursor, and this page may no longer fit.
        if (this.state.olderCursor === cursor) this.set(withOlderPage(this.state, page));
      })
      .finally(() => {
        this.loadingOlder = undefined;
      });
    return this.loadingOlder;
  }

  /** Load the session again, as after a failure. */
  reload(): void {
    this.restart();
  }

  protected override async connect(signal: AbortSignal): Promise<void> {
    if (!this.options.id && !this.state.session) return;
    for (let failures = 0; !signal.aborted; ) {
      try {
        if ((await this.follow(signal)) === "session.deleted") return this.gone();
        failures = 0;
      } catch (cause) {
        if (signal.aborted) return;
        const error = toChatError(cause);
        if (error.code === "not_found") return this.gone();
        if (!error.passing) return this.set({ status: "failed", error, offline: false });
        this.set({ offline: true });
        await pause(backoff(failures++), signal);
      }
    }
  }

  /** Load the newest page and apply events to it, until it has to be loaded again. */
  private async follow(signal: AbortSignal): Promise<string | undefined> {
    const settled = this.state.outgoing.filter((item) => this.accepted.has(item));
    const page = await this.client.history(this.id, {}, signal);
    signal.throwIfAborted();
    this.lastEventId = page.eventId ?? "0";
    // What was accepted before the page was read is on it, or never will be, unless its run is still going.
    const outgoing = this.state.outgoing.filter(
      (item) => !settled.includes(item) || item.runId === page.currentRun?.id,
    );
    this.set(withFirstPage({ ...this.state, outgoing }, page));
    this.options.onLoad?.();
    const stale = new AbortController();
    const end = await this.client.subscribe(this.id, {
      after: this.lastEventId,
      signal: AbortSignal.any([signal, stale.signal]),
      onLive: (live) => {
        if (this.state.offline === live) this.set({ offline: !live });
        if (live) this.tools.answerOpenCalls(this.state);
      },
      onEvent: (event) => {
        this.lastEventId = event.eventId;
        this.set(withEvent(this.state, event));
        this.options.onEvent?.(event);
        if ("run" in event && isTerminal(event.run)) this.tools.forget(event.run.id);
        if (event.type === "phase") this.tools.answerOpenCalls(this.state);
        // The replacement may reach into pages that are not loaded, so the older cursor is no good.
        if (event.type === "history.replaced" && !this.state.messages[0] && this.state.olderCursor)
          stale.abort();
      },
    });
    return end?.type;
  }

  private gone(): void {
    const outgoing = this.state.session ? [] : this.state.outgoing;
    const status = this.options.id && this.options.create ? "new" : "missing";
    this.set({ ...EMPTY, outgoing, status });
  }

  /** Show `outgoing` at once, and make its request after the earlier ones so that order is kept. */
  private dispatch(outgoing: Outgoing, request: () => Promise<Run>): Promise<Run> {
    this.set(withoutArrived({ ...this.state, outgoing: put(this.state.outgoing, outgoing) }));
    const answered = this.sending.then(request).then(
      (run) => {
        this.accepted.add(outgoing);
        return run;
      },
      (error) => {
        const arrived = !this.state.outgoing.includes(outgoing);
        this.set({ outgoing: this.state.outgoing.filter((other) => other !== outgoing) });
        // If the log shows it, only the answer to the request was lost.
        const run = arrived && toChatError(error).passing && this.state.runs[outgoing.runId];
        if (!run) throw error;
        return run;
      },
    );
    this.sending = answered.catch(() => {});
    return answered;
  }

  private runOptions(runId: string) {
    return { runId, context: this.options.context?.(), tools: this.tools.offer(runId) };
  }
}

function toInput(input: Input | string): Input {
  return typeof input === "string" ? { content: [{ type: "text", text: input }] } : input;
}
