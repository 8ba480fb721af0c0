import { ChatError, hasCode, toChatError } from "./errors.js";
import type { Http } from "./http.js";
import { PollTransport } from "./transports/poll.js";
import { SseTransport } from "./transports/sse.js";
import type { Subscriber } from "./transports/transport.js";
import { type Watcher, WebSocketTransport } from "./transports/websocket.js";
import type { EndEvent, SessionEvent } from "./types.js";
import { backoff, pause } from "./wait.js";

export interface ConnectionOptions {
  /** The WebSocket's address; "/ws/chat" on the API's host by default. False never tries one. */
  socket?: string | false;
}

export interface SubscribeOptions {
  /** The last event that you have: a history page's `eventId`. */
  after: string;
  signal: AbortSignal;
  onEvent(event: SessionEvent): void;
  /** Called with true when events are flowing, and with false while reconnecting fails. */
  onLive?(live: boolean): void;
}

/** How long to leave a socket alone after it refused to open. */
const SOCKET_REST_MS = 60_000;
/** A connection that lasted this long was healthy, so the back-off starts again. */
const HEALTHY_MS = 5000;

/** Keeps subscriptions alive over the best transport that the server offers. */
export class Connection {
  private readonly wakes = new EventTarget();
  private readonly websocket?: WebSocketTransport;
  private readonly sse: SseTransport;
  private readonly poll: PollTransport;
  private socketRestsUntil = 0;
  private canStream = true;

  constructor(http: Http, getTicket: () => Promise<string>, { socket = "/ws/chat" }: ConnectionOptions) {
    this.sse = new SseTransport(http);
    this.poll = new PollTransport(http, this.wakes);
    if (socket && "WebSocket" in globalThis) {
      const url = new URL(socket, http.base);
      url.protocol = url.protocol.replace("http", "ws");
      this.websocket = new WebSocketTransport(url, getTicket);
    }
  }

  /** Cut short every wait: the server has just accepted a command, so it is up and has news. */
  wake(): void {
    this.wakes.dispatchEvent(new Event("wake"));
  }

  async subscribe(sessionId: string, options: SubscribeOptions): Promise<EndEvent | undefined> {
    let { after } = options;
    let end: EndEvent | undefined;
    let failures = 0;
    while (!options.signal.aborted) {
      const ended = new AbortController();
      const signal = AbortSignal.any([options.signal, ended.signal]);
      const startedAt = Date.now();
      let wasLive = false;
      try {
        await this.follow({
          sessionId,
          after,
          signal,
          onLive() {
            if (!wasLive && !signal.aborted) options.onLive?.(true);
            wasLive = true;
          },
          onEvent(event) {
            if (signal.aborted) return;
            if (!("eventId" in event)) {
              end = event;
              ended.abort();
            } else if (Number(event.eventId) > Number(after)) {
              after = event.eventId;
              options.onEvent(event);
            }
          },
        });
      } catch (cause) {
        const error = toChatError(cause);
        if (!signal.aborted && !error.passing && !error.retryable) throw error;
        // One drop is routine. Only a failure to get back is worth telling.
        if (!signal.aborted && !wasLive) options.onLive?.(false);
      }
      if (end?.error) throw new ChatError(end.error);
      if (end) return end;
      if (wasLive && Date.now() - startedAt > HEALTHY_MS) failures = 0;
      await pause(backoff(failures++), options.signal, this.wakes);
    }
  }

  /** Follow the session list for as long as one socket lasts. Returns at once if there is none. */
  async watch(watcher: Watcher): Promise<void> {
    await this.trySocket((websocket) => websocket.watch(watcher));
  }

  private async follow(subscriber: Subscriber): Promise<void> {
    if (await this.trySocket((websocket) => websocket.follow(subscriber))) return;
    if (!this.canStream) return this.poll.follow(subscriber);
    // Over HTTP/1.1 a browser has six connections per host. Hidden tabs poll, or their streams would
    // use them all up and freeze the site.
    const page: Document | undefined = globalThis.document;
    const toggled = new AbortController();
    page?.addEventListener("visibilitychange", () => toggled.abort(), toggled);
    const signal = AbortSignal.any([subscriber.signal, toggled.signal]);
    try {
      await (page?.hidden ? this.poll : this.sse).follow({ ...subscriber, signal });
    } catch (error) {
      if (signal.aborted) return;
      if (!hasCode(error, "asgi_required")) throw error;
      this.canStream = false;
      await this.poll.follow(subscriber);
    } finally {
      toggled.abort();
    }
  }

  private async trySocket(use: (websocket: WebSocketTransport) => Promise<void>): Promise<boolean> {
    if (!this.websocket || Date.now() < this.socketRestsUntil) return false;
    try {
      await use(this.websocket);
      return true;
    } catch (error) {
      if (!hasCode(error, "no_socket")) throw error;
      this.socketRestsUntil = Date.now() + SOCKET_REST_MS;
      return false;
    }
  }
}
