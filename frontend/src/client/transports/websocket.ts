import { ChatError } from "../errors.js";
import type { StreamEvent, WatchEvent } from "../types.js";
import { Socket } from "./socket.js";
import type { Subscriber, Transport } from "./transport.js";

export interface Watcher {
  signal: AbortSignal;
  onLive(): void;
  onEvent(event: WatchEvent): void;
}

interface Follower extends Subscriber {
  live: boolean;
}

/** Keeps the socket for a moment after its last user has left, as when the open session changes. */
const LINGER_MS = 1000;

/** Every subscription of a client, and its watch of the session list, on one socket. */
export class WebSocketTransport implements Transport {
  private socket?: Promise<Socket>;
  private readonly followers = new Set<Follower>();
  private readonly watchers = new Set<Watcher>();
  private linger?: ReturnType<typeof setTimeout>;

  constructor(
    private readonly url: URL,
    private readonly getTicket: () => Promise<string>,
  ) {}

  async follow(subscriber: Subscriber): Promise<void> {
    const { sessionId } = subscriber;
    const follower = { ...subscriber, live: false };
    await this.use(this.followers, follower, async (socket) => {
      // A socket has one subscription per session, so it starts from whoever is furthest behind.
      const after = String(Math.min(...this.followersOf(sessionId).map((other) => Number(other.after))));
      await socket.request({ type: "subscribe", sessionId, after }, () => {
        follower.live = true;
        follower.onLive();
      });
    });
    if (this.followersOf(sessionId).length > 0) return;
    this.socket
      ?.then((socket) => {
        if (this.followersOf(sessionId).length === 0)
          return socket.request({ type: "unsubscribe", sessionId });
      })
      .catch(() => {}); // A closed socket has no subscriptions left to end.
  }

  watch(watcher: Watcher): Promise<void> {
    return this.use(this.watchers, watcher, (socket) => socket.request({ type: "watch" }, watcher.onLive));
  }

  /** Keep `user` among `users` from `start` until it aborts or the socket closes. */
  private async use<User extends { signal: AbortSignal }>(
    users: Set<User>,
    user: User,
    start: (socket: Socket) => Promise<void>,
  ): Promise<void> {
    const aborted = new Promise((resolve) => user.signal.addEventListener("abort", resolve));
    clearTimeout(this.linger);
    users.add(user);
    try {
      this.socket ??= this.connect();
      const socket = await this.socket;
      if (user.signal.aborted) return;
      await start(socket);
      await Promise.race([socket.closed, aborted]);
    } finally {
      users.delete(user);
      clearTimeout(this.linger);
      if (this.followers.size + this.watchers.size === 0) {
        this.linger = setTimeout(() => this.socket?.then((socket) => socket.close()), LINGER_MS);
      }
    }
  }

  private async connect(): Promise<Socket> {
    try {
      const socket = await this.open(await this.getTicket());
      socket.closed.then(() => {
        this.socket = undefined;
      });
      return socket;
    } catch (error) {
      this.socket = undefined;
      throw error;
    }
  }

  private async open(ticket: string): Promise<Socket> {
    let socket: Socket | undefined;
    try {
      socket = new Socket(this.url, (event) => this.route(event));
      await socket.request({ type: "auth", ticket });
      return socket;
    } catch (cause) {
      socket?.close();
      // The server has just given a ticket, so it is up: it is the socket that is missing or blocked.
      const message = `No WebSocket answers at ${this.url}.`;
      throw new ChatError({ code: "no_socket", message, retryable: true }, { cause });
    }
  }

  private route(event: StreamEvent | (WatchEvent & { watch: true })): void {
    if ("watch" in event) {
      for (const watcher of this.watchers) watcher.onEvent(event);
      return;
    }
    for (const follower of this.followersOf(event.sessionId)) {
      // Until its ack, what arrives belongs to an older subscription and may be ahead of the follower.
      if (!follower.live) continue;
      if ("eventId" in event && Number(event.eventId) > Number(follower.after))
        follower.after = event.eventId;
      follower.onEvent(event);
    }
  }

  private followersOf(sessionId: string): Follower[] {
    return [...this.followers].filter((follower) => follower.sessionId === sessionId);
  }
}
