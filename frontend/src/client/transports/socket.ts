import { ChatError, networkError } from "../errors.js";
import type { ErrorBody, StreamEvent, WatchEvent } from "../types.js";

const ACK_TIMEOUT_MS = 10_000;
const PING_MS = 25_000;

/** One authenticated WebSocket. It pairs requests with their acks, and is not reused once closed. */
export class Socket {
  /** Resolves when the socket is gone, for whatever reason. */
  readonly closed: Promise<void>;
  private readonly socket: WebSocket;
  private readonly requests = new Map<string, (frame: Reply) => void>();
  private lastId = 0;
  private markClosed = () => {};

  constructor(url: URL, onEvent: (event: StreamEvent | (WatchEvent & { watch: true })) => void) {
    this.socket = new WebSocket(url);
    this.socket.onclose = () => this.close();
    this.socket.onmessage = ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.type === "ack" || frame.type === "nack") this.requests.get(frame.id)?.(frame);
      else onEvent(frame);
    };
    const listening = new AbortController();
    const pings = setInterval(() => this.request({ type: "ping" }).catch(() => {}), PING_MS);
    globalThis.addEventListener?.("offline", () => this.close(), listening);
    this.closed = new Promise((resolve) => {
      this.markClosed = () => {
        clearInterval(pings);
        listening.abort();
        resolve();
      };
    });
  }

  /** Send a frame and wait for its ack. A socket that leaves one unanswered is closed as dead. */
  request(frame: { type: string; [field: string]: unknown }, onAck?: () => void): Promise<void> {
    const id = String(++this.lastId);
    return new Promise((resolve, reject) => {
      if (this.socket.readyState > WebSocket.OPEN) return reject(networkError());
      const timer = setTimeout(() => this.close(), ACK_TIMEOUT_MS);
      this.requests.set(id, ({ error }) => {
        clearTimeout(timer);
        this.requests.delete(id);
        if (error) return reject(new ChatError(error));
        // Called at once: the next frame may be handled before a promise's continuation is.
        onAck?.();
        resolve();
      });
      const send = () => this.socket.send(JSON.stringify({ ...frame, id }));
      if (this.socket.readyState === WebSocket.OPEN) send();
      else this.socket.addEventListener("open", send);
    });
  }

  /** Does not wait for the closing handshake, which a dead connection would never finish. */
  close(): void {
    this.socket.onmessage = null;
    this.socket.close();
    for (const settle of this.requests.values()) settle({ error: networkError() });
    this.markClosed();
  }
}

interface Reply {
  error?: ErrorBody;
}
