import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import type { ChatClient } from "../src/client/client.js";
import { delta, FakeServer, inTurn, refusal, unreachable, until } from "./server.js";

const EVENTS = "GET sessions/s/events";

class FakeSocket extends EventTarget {
  static readonly OPEN = 1;
  static all: FakeSocket[] = [];
  static routed = true;
  readyState = 0;
  sent: Record<string, string>[] = [];
  onmessage?: (event: { data: string }) => void;
  onclose?: () => void;

  constructor() {
    super();
    FakeSocket.all.push(this);
    setTimeout(() => {
      if (!FakeSocket.routed) return this.close();
      this.readyState = 1;
      this.dispatchEvent(new Event("open"));
    });
  }

  send(data: string) {
    const { id, ...frame } = JSON.parse(data);
    this.sent.push(frame);
    setTimeout(() => this.emit({ type: "ack", id }));
  }

  emit(frame: object) {
    this.onmessage?.({ data: JSON.stringify({ sessionId: "s", ...frame }) });
  }

  close() {
    if (this.readyState === 3) return;
    this.readyState = 3;
    this.onclose?.();
  }
}

function withSocket(routed: boolean) {
  Object.assign(FakeSocket, { all: [], routed });
  vi.stubGlobal("WebSocket", FakeSocket);
  const server = new FakeServer();
  server.routes["POST ws-ticket"] = () => ({ ticket: "t" });
  return { server, client: server.client({ socket: "/ws/chat" }) };
}

function follow(client: ChatClient, after = "0", sessionId = "s") {
  const controller = new AbortController();
  onTestFinished(() => controller.abort());
  const seen = { text: "", live: [] as boolean[], stop: () => controller.abort() };
  const ended = client.subscribe(sessionId, {
    after,
    signal: controller.signal,
    onLive: (live) => seen.live.push(live),
    onEvent(event) {
      if (event.type === "delta") seen.text += event.text;
    },
  });
  return Object.assign(seen, { ended });
}

afterEach(() => vi.unstubAllGlobals());

test("a dropped stream resumes from the last event, and repeats are ignored", async () => {
  const server = new FakeServer();
  const seen = follow(server.client(), "8");
  await until(() => server.streaming);
  server.emit(delta(9, "你"), delta(10, "好"));
  await until(() => seen.text === "你好");
  server.drop();
  await until(() => server.streaming);
  server.emit(delta(10, "好"), delta(11, "!"), { type: "reset" });
  expect(await seen.ended).toMatchObject({ type: "reset" });
  expect(seen.text).toBe("你好!");
  expect(server.to(EVENTS).map(({ query }) => query.after)).toEqual(["8", "10"]);
  expect(seen.live).not.toContain(false);
});

test("an outage is reported and waited out, but a refusal ends the subscription", async () => {
  const server = new FakeServer();
  server.routes[EVENTS] = inTurn(unreachable, () => refusal(403, "permission_denied"));
  const seen = follow(server.client());
  await expect(seen.ended).rejects.toMatchObject({ code: "permission_denied" });
  expect(seen.live).toEqual([false]);
});

test("with no socket and no ASGI, it polls", async () => {
  const { server, client } = withSocket(false);
  server.routes[EVENTS] = ({ query }) => {
    const next = Number(query.after) + 1;
    return query.poll
      ? { events: [delta(next, `${next}`)], eventId: `${next}` }
      : refusal(503, "asgi_required");
  };
  const seen = follow(client);
  await until(() => seen.text.startsWith("12"));
  expect(server.to(EVENTS).filter(({ query }) => !query.poll)).toHaveLength(1);
  expect(seen.live).toEqual([true]);
});

test("sessions share one socket, and leaving one leaves the others alone", async () => {
  const { server, client } = withSocket(true);
  const [first, second] = [follow(client), follow(client, "0", "other")];
  await until(() => second.live.length);
  const [socket] = FakeSocket.all;
  first.stop();
  await until(() => socket?.sent.at(-1)?.type === "unsubscribe");
  expect(socket?.sent.at(-1)?.sessionId).toBe("s");
  socket?.emit(delta(1, "late"));
  socket?.emit({ ...delta(1, "mine"), sessionId: "other" });
  expect([first.text, second.text]).toEqual(["", "mine"]);
  expect([FakeSocket.all.length, server.to(EVENTS).length]).toEqual([1, 0]);
});

test("two followers of one session each get every event once", async () => {
  const { client } = withSocket(true);
  const ahead = follow(client, "2");
  await until(() => ahead.live.length);
  const [socket] = FakeSocket.all;
  const behind = follow(client, "1");
  socket?.emit(delta(3, "c"));
  await until(() => behind.live.length);
  expect(socket?.sent.at(-1)).toEqual({ type: "subscribe", sessionId: "s", after: "1" });
  for (const event of [delta(2, "b"), delta(3, "c"), delta(4, "d")]) socket?.emit(event);
  expect([ahead.text, behind.text]).toEqual(["cd", "bcd"]);
});

test("a closed socket is replaced, with a new ticket and the cursor", async () => {
  const { server, client } = withSocket(true);
  const seen = follow(client);
  await until(() => seen.live.length);
  FakeSocket.all[0]?.emit(delta(1, "a"));
  FakeSocket.all[0]?.close();
  await until(() => seen.live.length === 2);
  expect(FakeSocket.all[1]?.sent.at(-1)).toEqual({ type: "subscribe", sessionId: "s", after: "1" });
  expect(server.to("POST ws-ticket")).toHaveLength(2);
});
