/** The shapes on the wire, under the client's names. `npm run types` generates their source. */
import type { components } from "./openapi.js";

type Wire = components["schemas"];

export type Metadata = Record<string, unknown>;
export type SessionInfo = Wire["SessionInfo"];
export type SessionPage = Wire["SessionList"];
export type HistoryResult = Wire["HistoryResult"];
export type Message = Wire["MessageInfo"];
export type Part = Wire["PartInfo"];
export type TextPart = Wire["TextPart"];
export type ToolCallPart = Wire["ToolCallPart"];
export type MediaPart = Wire["MediaPart"];
export type DataPart = Wire["DataPart"];
export type Run = Wire["RunInfo"];
export type Phase = Run["phase"];
export type Attachment = Wire["AttachmentInfo"];
export type ContentItem = Wire["ContentItem"];
export type Feedback = Wire["FeedbackInfo"];
export type Usage = Wire["UsageInfo"];
export type ToolDefinition = Wire["ClientTool"];
export type Polled = Wire["Polled"];
export type ErrorBody = Wire["Error"];

/** As the server returns it, except that an attachment needs only its id. */
export type Input = Omit<Wire["InputInfo"], "attachments"> & {
  attachments?: (Wire["AttachmentReference"] & Partial<Attachment>)[];
};

/** The server takes exactly one of these, which its schema cannot say. */
export type Answer = Wire["Approval"] | { result: unknown } | { error: string };

export type StreamEvent = Wire["StreamEvent"];
/** The last thing that a stream says. It is not in the log, so it has no `eventId`. */
export type EndEvent = Wire["Notice"];
/** An entry of a session's log. */
export type SessionEvent = Exclude<StreamEvent, EndEvent>;
/** A hint that the session list has changed. It has no `session` when that was deleted. */
export type WatchEvent = Omit<Wire["WatchHint"], "watch">;
