import { createParser } from "eventsource-parser";
import { networkError } from "../errors.js";
import type { Http } from "../http.js";
import { sessionPath } from "../paths.js";
import type { StreamEvent } from "../types.js";
import type { Subscriber, Transport } from "./transport.js";

/** Three of the server's keep-alives. A connection that is silent for longer has died unnoticed. */
const SILENCE_MS = 45_000;

export class SseTransport implements Transport {
  constructor(private readonly http: Http) {}

  async follow({ sessionId, after, signal, onLive, onEvent }: Subscriber): Promise<void> {
    const path = sessionPath(sessionId, "events");
    for await (const event of readEvents(this.http, path, { after, signal, onLive })) onEvent(event);
  }
}

/** Read one SSE response. This uses `fetch`, as `EventSource` can send no headers and hides refusals. */
export async function* readEvents(
  http: Http,
  path: string,
  options: { after?: string; signal?: AbortSignal; onLive?(): void },
): AsyncGenerator<StreamEvent> {
  const connection = new AbortController();
  const signal = AbortSignal.any(options.signal ? [options.signal, connection.signal] : [connection.signal]);
  const watchSilence = () => setTimeout(() => connection.abort(), SILENCE_MS);
  let silence = watchSilence();
  try {
    const query = { after: options.after };
    const { body } = await http.request("GET", path, { query, signal, accept: "text/event-stream" });
    if (!body) return;
    options.onLive?.();
    const events: StreamEvent[] = [];
    const parser = createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) });
    const reader = body.pipeThrough(new TextDecoderStream()).getReader();
    while (true) {
      const { done, value } = await reader.read().catch((cause) => {
        throw networkError(cause);
      });
      if (done) return;
      clearTimeout(silence);
      parser.feed(value);
      yield* events.splice(0);
      silence = watchSilence();
    }
  } finally {
    clearTimeout(silence);
    connection.abort();
  }
}
