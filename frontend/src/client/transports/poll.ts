import type { Http } from "../http.js";
import { sessionPath } from "../paths.js";
import type { Polled } from "../types.js";
import { pause } from "../wait.js";
import type { Subscriber, Transport } from "./transport.js";

const BUSY_MS = 250;
const IDLE_MS = 3000;

/** Asks often while events are coming, and ever less often when they are not. */
export class PollTransport implements Transport {
  constructor(
    private readonly http: Http,
    private readonly wake: EventTarget,
  ) {}

  async follow({ sessionId, after, signal, onLive, onEvent }: Subscriber): Promise<void> {
    let delay = BUSY_MS;
    while (!signal.aborted) {
      const { events, eventId } = await this.http.json<Polled>("GET", sessionPath(sessionId, "events"), {
        query: { poll: 1, after },
        signal,
        retry: false,
      });
      onLive();
      for (const event of events) onEvent(event);
      after = eventId;
      const due = Date.now() + delay;
      await pause(events.length ? BUSY_MS : delay, signal, this.wake);
      const busy = events.length > 0 || Date.now() < due - BUSY_MS;
      delay = busy ? BUSY_MS : Math.min(delay * 1.2, IDLE_MS);
    }
  }
}
