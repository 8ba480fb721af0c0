import { vi } from "vitest";
import { ChatClient, type ClientOptions } from "../src/client/client.js";
import type { HistoryResult, Message, Run, SessionInfo } from "../src/client/types.js";

export interface Call {
  route: string;
  query: Record<string, string>;
  headers: Headers;
  body: Record<string, unknown>;
}

type Handler = (call: Call) => unknown;

/** A `fetch` whose answers the test writes. The browser tests use the real server. */
export class FakeServer {
  readonly calls: Call[] = [];
  private stream?: ReadableStreamDefaultController<Uint8Array>;
  readonly routes: Record<string, Handler> = {
    "GET sessions/s/history": () => page(),
    "GET sessions/s/events": () => new Response(new ReadableStream({ start: (c) => this.opened(c) })),
  };

  client(options: ClientOptions = {}): ChatClient {
    return new ChatClient({ url: "http://localhost/api/chat", socket: false, fetch: this.fetch, ...options });
  }

  to(route: string): Call[] {
    return this.calls.filter((call) => call.route === route);
  }

  get streaming(): boolean {
    return this.stream !== undefined;
  }

  emit(...events: object[]): void {
    const frames = events.map((event) => `data: ${JSON.stringify({ sessionId: "s", ...event })}\n\n`);
    // A byte at a time, to split frames and characters as a network may.
    for (const byte of new TextEncoder().encode(frames.join(""))) this.stream?.enqueue(Uint8Array.of(byte));
  }

  drop(): void {
    this.stream?.error(new TypeError("terminated"));
    this.stream = undefined;
  }

  private opened(stream: ReadableStreamDefaultController<Uint8Array>): void {
    this.stream = stream;
  }

  private readonly fetch: typeof fetch = async (address, init) => {
    const url = new URL(String(address));
    const call = {
      route: `${init?.method} ${url.pathname.replace("/api/chat/", "")}`,
      query: Object.fromEntries(url.searchParams),
      headers: new Headers(init?.headers),
      body: typeof init?.body === "string" ? JSON.parse(init.body) : {},
    };
    this.calls.push(call);
    if (call.route.endsWith("events")) init?.signal?.addEventListener("abort", () => this.drop());
    const answer = await (this.routes[call.route] ?? (() => refusal(404, "not_found")))(call);
    return answer instanceof Response ? answer : Response.json(answer);
  };
}

export function refusal(status: number, code: string, headers = {}): Response {
  return Response.json({ code, message: `Refused: ${code}` }, { status, headers });
}

export function unreachable(): never {
  throw new TypeError("fetch failed");
}

/** Answer with each handler in turn, and with the last from then on. */
export function inTurn(...handlers: Handler[]): Handler {
  return (call) => (handlers.length > 1 ? handlers.shift() : handlers[0])?.(call);
}

export function session(fields: Partial<SessionInfo> = {}): SessionInfo {
  return {
    id: "s",
    createdAt: 1,
    updatedAt: 1,
    status: "idle",
    agent: "a",
    pinned: false,
    archived: false,
    ...fields,
  };
}

export function page(fields: Partial<HistoryResult> = {}): HistoryResult {
  return { messages: [], hasMore: false, runSnapshots: [], session: session(), eventId: "0", ...fields };
}

export function run(id: string, status: Run["status"] = "running"): Run {
  return { id, status, origin: "send", phase: "answering", workItems: [], createdAt: 1, startedAt: 1 };
}

export function message(id: string, role: Message["role"], text: string, runId = "r"): Message {
  return { id, role, runId, createdAt: 1, parts: [{ id: "p", type: "text", text }] };
}

export function delta(eventId: number, text: string) {
  return { type: "delta", eventId: String(eventId), runId: "r", messageId: "a", partId: "p", text };
}

/** Wait for a condition, with a deadline that a busy machine meets too. */
export function until(condition: () => unknown): Promise<unknown> {
  return vi.waitUntil(condition, { timeout: 20_000, interval: 10 });
}
