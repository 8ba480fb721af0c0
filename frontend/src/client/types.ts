/** The shapes on the wire. An absent field is omitted, never null. */

export type Metadata = Record<string, unknown>;

export interface SessionInfo {
  id: string;
  title?: string;
  createdAt: number;
  updatedAt: number;
  status: "idle" | "running" | "completed" | "error";
  metadata?: Metadata;
  agent: string;
  pinned: boolean;
  archived: boolean;
}

export interface SessionPage {
  sessions: SessionInfo[];
  hasMore: boolean;
  cursor?: string;
}

export interface Attachment {
  id: string;
  mediaType: string;
  name: string;
  size: number;
  url: string;
}

export type ContentItem =
  | { type: "text"; text: string }
  | { type: "attachment"; attachmentId: string; placement?: unknown }
  | { type: string; [field: string]: unknown };

export interface Input {
  content: ContentItem[];
  attachments?: (Pick<Attachment, "id"> & Partial<Attachment>)[];
  metadata?: Metadata;
}

export interface Truncated {
  size: number;
  url: string;
}

export interface TextPart {
  id: string;
  type: "text" | "reasoning";
  text: string;
}

export interface ToolCallPart {
  id: string;
  type: "tool-call";
  toolCallId: string;
  toolName: string;
  state:
    | "streaming"
    | "pending"
    | "awaiting-approval"
    | "awaiting-result"
    | "running"
    | "ok"
    | "error"
    | "denied"
    | "cancelled";
  args?: unknown;
  result?: unknown;
  error?: string;
  approval?: { approved: boolean; reason?: string };
  client?: boolean;
  truncated?: Truncated;
}

export interface MediaPart {
  id: string;
  type: "media";
  mediaType: string;
  url: string;
  attachmentId: string;
  name?: string;
  size?: number;
  placement?: unknown;
}

export interface DataPart {
  id: string;
  type: "data";
  kind: string;
  data: unknown;
  truncated?: Truncated;
}

export type Part = TextPart | ToolCallPart | MediaPart | DataPart;

export interface Message {
  id: string;
  role: "system" | "user" | "assistant" | "tool";
  parts: Part[];
  runId?: string;
  createdAt: number;
  metadata?: Metadata;
}

export type Phase = "queued" | "thinking" | "answering" | "tool" | "waiting" | "done";

export interface Run {
  id: string;
  origin: "send" | "edit" | "regenerate";
  status: "queued" | "running" | "waiting" | "completed" | "failed" | "interrupted";
  phase: Phase;
  workItems: { id: string; name: string; state: ToolCallPart["state"] }[];
  createdAt: number;
  startedAt?: number;
  finishedAt?: number;
  input?: Input;
  error?: { code: string; message: string; retryable: boolean };
  abort?: { requestedAt: number; acceptedAt: number; outputSealed: boolean };
  interruptReason?: string;
  usage?: {
    inputTokens: number;
    outputTokens: number;
    totalTokens: number;
    cachedTokens?: number;
    estimated?: boolean;
  };
}

export interface Feedback {
  rating: "up" | "down";
  comment?: string;
}

export interface HistoryResult {
  messages: Message[];
  hasMore: boolean;
  cursor?: string;
  runSnapshots: Run[];
  session: SessionInfo;
  feedback?: Record<string, Feedback>;
  activeRun?: { runId: string; eventId: string } | null;
  currentRun?: Run;
  queuedRuns?: Run[];
  eventId?: string;
}

export type Usage = Record<string, unknown>;

export type Answer = { approved: boolean; reason?: string } | { result: unknown } | { error: string };

export interface ToolDefinition {
  name: string;
  description: string;
  /** A JSON Schema of the arguments. */
  parameters: Record<string, unknown>;
}

/** An entry of a session's log. */
export type SessionEvent = { eventId: string; sessionId: string; runId?: string } & (
  | { type: "run.queued" | "run.started" | "completed" | "failed" | "interrupted"; run: Run }
  | { type: "message"; message: Message }
  | { type: "part"; messageId: string; part: Part }
  | { type: "delta"; messageId: string; partId: string; text: string }
  | { type: "phase"; phase: Phase }
  | { type: "history.replaced"; messageId: string }
  | { type: "session.updated"; session: SessionInfo }
);

/** The last thing that a stream says. It is not in the log, so it has no `eventId`. */
export interface EndEvent {
  type: "reset" | "session.deleted" | "error";
  sessionId: string;
  error?: { code: string; message: string; retryable?: boolean };
}

export type StreamEvent = SessionEvent | EndEvent;

/** A hint that the session list has changed. */
export type WatchEvent =
  | { type: "session.updated"; sessionId: string; session: SessionInfo }
  | { type: "session.deleted"; sessionId: string };
