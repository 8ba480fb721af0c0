import type { StreamEvent } from "../types.js";

export interface Subscriber {
  sessionId: string;
  /** The last event that the subscriber has. */
  after: string;
  signal: AbortSignal;
  /** Called once the server is following the session. */
  onLive(): void;
  onEvent(event: StreamEvent): void;
}

export interface Transport {
  /** Deliver events over one connection. Resolves when it ends in good order; rejects when it breaks. */
  follow(subscriber: Subscriber): Promise<void>;
}
