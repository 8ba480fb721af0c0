import { Connection, type ConnectionOptions, type SubscribeOptions } from "./connection.js";
import { Http, type HttpOptions, type UploadOptions } from "./http.js";
import { newId } from "./ids.js";
import { sessionPath } from "./paths.js";
import { readEvents } from "./transports/sse.js";
import type { Watcher } from "./transports/websocket.js";
import type {
  Answer,
  Attachment,
  EndEvent,
  Feedback,
  HistoryResult,
  Input,
  Metadata,
  Part,
  Run,
  SessionInfo,
  SessionPage,
  StreamEvent,
  ToolDefinition,
  Usage,
} from "./types.js";

export type ClientOptions = HttpOptions & ConnectionOptions;
export type NewSession = { id?: string; title?: string; agent?: string; metadata?: Metadata };
export type SessionChanges = Partial<Pick<SessionInfo, "title" | "pinned" | "archived" | "metadata">>;
export type PageQuery = { cursor?: string; limit?: number };
export type SessionQuery = { q?: string; archived?: boolean; agent?: string };

export interface RunOptions {
  runId?: string;
  /** The id to give the user's message. */
  messageId?: string;
  /** Reaches the agent as `ctx.client_context`. */
  context?: Metadata;
  tools?: ToolDefinition[];
}

/**
 * One method per endpoint. A refusal rejects with a `ChatError`.
 *
 * Commands get their ids here, before the first attempt, so a retry joins what that attempt started.
 */
export class ChatClient {
  private readonly http: Http;
  private readonly connection: Connection;

  constructor(options: ClientOptions = {}) {
    this.http = new Http(options);
    this.connection = new Connection(this.http, () => this.socketTicket(), options);
  }

  createSession(session: NewSession = {}): Promise<SessionInfo> {
    return this.http.json("POST", "sessions", { body: { ...session, id: session.id ?? newId() } });
  }

  listSessions(query: SessionQuery & PageQuery = {}): Promise<SessionPage> {
    return this.http.json("GET", "sessions", { query });
  }

  async getSession(sessionId: string): Promise<SessionInfo> {
    return this.http.json("GET", sessionPath(sessionId));
  }

  async updateSession(sessionId: string, changes: SessionChanges): Promise<SessionInfo> {
    return this.http.json("PATCH", sessionPath(sessionId), { body: changes });
  }

  async deleteSession(sessionId: string): Promise<void> {
    return this.http.json("DELETE", sessionPath(sessionId));
  }

  async markRead(sessionId: string): Promise<SessionInfo> {
    return this.http.json("POST", sessionPath(sessionId, "read"), { body: {} });
  }

  async fork(sessionId: string, messageId: string): Promise<SessionInfo> {
    return this.http.json("POST", sessionPath(sessionId, "fork"), { body: { messageId }, retry: false });
  }

  async history(sessionId: string, query: PageQuery = {}, signal?: AbortSignal): Promise<HistoryResult> {
    return this.http.json("GET", sessionPath(sessionId, "history"), { query, signal });
  }

  async export(sessionId: string, format: "json" | "markdown"): Promise<Blob> {
    const options = { query: { as: format }, accept: "*/*" };
    return (await this.http.request("GET", sessionPath(sessionId, "export"), options)).blob();
  }

  send(sessionId: string, input: Input | string, options: RunOptions = {}): Promise<Run> {
    return this.command([sessionId, "runs"], { ...options, input, runId: options.runId ?? newId() });
  }

  edit(sessionId: string, targetId: string, input: Input | string, options: RunOptions = {}): Promise<Run> {
    const body = { ...options, input, runId: options.runId ?? newId() };
    return this.command([sessionId, "messages", targetId, "edit"], body);
  }

  regenerate(sessionId: string, targetId: string, options: Omit<RunOptions, "messageId"> = {}): Promise<Run> {
    const body = { ...options, runId: options.runId ?? newId() };
    return this.command([sessionId, "messages", targetId, "regenerate"], body);
  }

  steer(sessionId: string, runId: string, input: Input | string, messageId = newId()): Promise<Run> {
    return this.command([sessionId, "runs", runId, "steer"], { input, messageId });
  }

  abort(sessionId: string, runId: string): Promise<Run> {
    return this.command([sessionId, "runs", runId, "abort"], {});
  }

  /** Approve or deny a tool call, or give a client tool's result. */
  answer(sessionId: string, runId: string, toolCallId: string, answer: Answer): Promise<Run> {
    return this.command([sessionId, "runs", runId, "tool-calls", toolCallId], answer);
  }

  async getRun(sessionId: string, runId: string): Promise<Run> {
    return this.http.json("GET", sessionPath(sessionId, "runs", runId));
  }

  /** The whole of a part that came `truncated`; any other part as it is. */
  async wholePart<P extends Part>(part: P): Promise<P> {
    return "truncated" in part && part.truncated ? this.http.json("GET", part.truncated.url) : part;
  }

  /** Rate a message, or take the rating back with null. */
  async setFeedback(sessionId: string, messageId: string, feedback: Feedback | null): Promise<void> {
    const path = sessionPath(sessionId, "messages", messageId, "feedback");
    return feedback ? this.http.json("PUT", path, { body: feedback }) : this.http.json("DELETE", path);
  }

  upload(file: File, options: UploadOptions = {}): Promise<Attachment> {
    const body = new FormData();
    body.set("file", file);
    return this.http.upload("attachments", body, options);
  }

  async download(attachmentId: string): Promise<Blob> {
    const path = `attachments/${encodeURIComponent(attachmentId)}`;
    return (await this.http.request("GET", path, { accept: "*/*" })).blob();
  }

  /** A short-lived address of the file that needs no credentials, for `<img>`. */
  async attachmentLink(attachmentId: string): Promise<string> {
    const path = `attachments/${encodeURIComponent(attachmentId)}/link`;
    return new URL((await this.http.json<{ url: string }>("GET", path)).url, this.http.base).href;
  }

  async agents(): Promise<string[]> {
    return (await this.http.json<{ agents: string[] }>("GET", "agents")).agents;
  }

  usage(): Promise<Usage> {
    return this.http.json("GET", "usage");
  }

  schema(): Promise<Record<string, unknown>> {
    return this.http.json("GET", "schema");
  }

  async socketTicket(): Promise<string> {
    return (await this.http.json<{ ticket: string }>("POST", "ws-ticket", { body: {}, retry: false })).ticket;
  }

  /**
   * Deliver every event after a cursor, once and in order, reconnecting for as long as it takes.
   * Resolves with the `reset` or `session.deleted` that ended it, or with nothing once aborted.
   */
  subscribe(sessionId: string, options: SubscribeOptions): Promise<EndEvent | undefined> {
    return this.connection.subscribe(sessionId, options);
  }

  /** One run's events, over one SSE response. */
  runEvents(
    sessionId: string,
    runId: string,
    options: { after?: string; signal?: AbortSignal } = {},
  ): AsyncGenerator<StreamEvent> {
    return readEvents(this.http, sessionPath(sessionId, "runs", runId, "events"), options);
  }

  /** Hints about the session list, for as long as one socket lasts. `SessionListStore` keeps them coming. */
  watch(watcher: Watcher): Promise<void> {
    return this.connection.watch(watcher);
  }

  private async command(path: string[], body: object): Promise<Run> {
    const { run } = await this.http.json<{ run: Run }>("POST", sessionPath(...path), { body });
    this.connection.wake();
    return run;
  }
}
