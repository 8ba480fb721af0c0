import type { ErrorBody } from "./types.js";

/** A refusal by the server, with its `code`, or a failure to reach it, with the code `network`. */
export class ChatError extends Error {
  override name = "ChatError";
  readonly code: string;
  readonly retryable: boolean;
  readonly details: ErrorBody["details"];
  /** The HTTP status, if there was a response. */
  readonly status?: number;
  /** The seconds that the server asked us to wait. */
  readonly retryAfter?: number;

  constructor(body: ErrorBody, extra: { status?: number; retryAfter?: number; cause?: unknown } = {}) {
    super(body.message, { cause: extra.cause });
    this.code = body.code;
    this.retryable = body.retryable ?? false;
    this.details = body.details;
    this.status = extra.status;
    this.retryAfter = extra.retryAfter;
  }

  /** Whether this is an outage, which may pass with nothing changed on our side. */
  get passing(): boolean {
    return this.code === "network" || this.code === "unavailable";
  }
}

export function networkError(cause?: unknown): ChatError {
  return new ChatError(
    { code: "network", message: "The server could not be reached.", retryable: true },
    { cause },
  );
}

export function toChatError(cause: unknown): ChatError {
  if (cause instanceof ChatError) return cause;
  const message = cause instanceof Error ? cause.message : String(cause);
  return new ChatError({ code: "client_error", message }, { cause });
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof ChatError && codes.includes(error.code);
}

export async function responseError(response: Response): Promise<ChatError> {
  const { status } = response;
  const retryAfter = Number(response.headers.get("Retry-After")) || undefined;
  const body = await response.json().catch(() => undefined);
  if (typeof body?.code === "string") return new ChatError(body, { status, retryAfter });
  // Not our API's error: a proxy or the host's middleware answered.
  const code = status >= 500 ? "unavailable" : (CODES[status] ?? "bad_response");
  const message = `The server answered with status ${status}.`;
  return new ChatError({ code, message, retryable: status >= 500 }, { status, retryAfter });
}

const CODES: Record<number, string> = { 413: "too_large", 429: "rate_limited" };
