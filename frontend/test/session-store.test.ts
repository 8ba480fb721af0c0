import { expect, onTestFinished, test, vi } from "vitest";
import { type SessionOptions, SessionStore } from "../src/client/session-store.js";
import type { Message } from "../src/client/types.js";
import { delta, FakeServer, inTurn, message, page, refusal, run, until } from "./server.js";

const HISTORY = "GET sessions/s/history";
const SEND = "POST sessions/s/runs";

async function open(server: FakeServer, options: SessionOptions = {}) {
  const store = new SessionStore(server.client(), { id: "s", ...options });
  onTestFinished(store.subscribe(() => {}));
  await until(() => server.streaming);
  return store;
}

const texts = (store: SessionStore) =>
  store.getSnapshot().messages.flatMap(({ parts }) => parts.map((part) => "text" in part && part.text));

test("events continue the snapshot, and what they leave alone keeps its identity", async () => {
  const server = new FakeServer();
  const messages = [message("q", "user", "Hi"), message("a", "assistant", "Hel")];
  server.routes[HISTORY] = () => page({ messages, eventId: "5", currentRun: run("r") });
  const store = await open(server);
  const before = store.getSnapshot();
  expect(store.getSnapshot()).toBe(before);
  server.emit(delta(6, "lo"), { type: "completed", eventId: "7", run: run("r", "completed") });
  await until(() => !store.getSnapshot().activeRun);
  expect(texts(store)).toEqual(["Hi", "Hello"]);
  expect(store.getSnapshot().messages[0]).toBe(before.messages[0]);
  expect(before.messages).toEqual(messages);
});

test("a reset loads the history again, and a deletion empties it", async () => {
  const server = new FakeServer();
  const saying = (text: string) => () => page({ messages: [message("q", "user", text)] });
  server.routes[HISTORY] = inTurn(saying("Old"), saying("New"));
  const store = await open(server);
  server.emit({ type: "reset" });
  await until(() => texts(store)[0] === "New" && server.streaming);
  server.emit({ type: "session.deleted" });
  await until(() => store.getSnapshot().status === "missing");
  expect(store.getSnapshot().messages).toEqual([]);
});

test("cancelling a queued run leaves the active one active", async () => {
  const server = new FakeServer();
  server.routes[HISTORY] = () => page({ currentRun: run("r"), queuedRuns: [run("next", "queued")] });
  const store = await open(server);
  server.emit({ type: "interrupted", eventId: "1", run: run("next", "interrupted") });
  await until(() => store.getSnapshot().queuedRuns.length === 0);
  expect(store.getSnapshot().activeRun?.id).toBe("r");
});

test("a send shows at once and until its message arrives; a refused one goes", async () => {
  const server = new FakeServer();
  server.routes[SEND] = inTurn(
    () => ({ run: run("r") }),
    () => refusal(403, "plan_required"),
  );
  const store = await open(server);
  const sends = [store.send("One", { runId: "r", messageId: "q" }), store.send("Two")];
  expect(store.getSnapshot().outgoing).toHaveLength(2);
  await expect(sends[1]).rejects.toMatchObject({ code: "plan_required" });
  expect(store.getSnapshot().outgoing).toMatchObject([{ id: "q" }]);
  server.emit({ type: "message", eventId: "1", message: message("q", "user", "One") });
  await until(() => texts(store).length === 1);
  expect(store.getSnapshot().outgoing).toEqual([]);
});

test("a steer that comes too late is sent as a message", async () => {
  const server = new FakeServer();
  server.routes[HISTORY] = () => page({ currentRun: run("r") });
  server.routes["POST sessions/s/runs/r/steer"] = () => refusal(409, "run_finished");
  server.routes[SEND] = () => ({ run: run("next") });
  expect(await (await open(server)).steer("Shorter")).toMatchObject({ id: "next" });
  expect(server.to(SEND)[0]?.body.input).toBe("Shorter");
});

test("a client tool is executed once, and only for runs that this tab sent", async () => {
  const server = new FakeServer();
  const execute = vi.fn(() => undefined);
  const answer = "POST sessions/s/runs/mine/tool-calls/c";
  server.routes[SEND] = server.routes[answer] = () => ({ run: run("mine") });
  const store = await open(server, {
    tools: () => [{ name: "where", description: "", parameters: {}, execute }],
  });
  await store.send("Hi", { runId: "mine" });
  let count = 0;
  for (const runId of ["theirs", "mine"]) {
    const parts: Message["parts"] = [
      {
        id: "p",
        type: "tool-call",
        toolCallId: "c",
        toolName: "where",
        state: "awaiting-result",
        args: { runId },
      },
    ];
    const waiting = { type: "phase", phase: "waiting" };
    const events = [
      { type: "run.started", run: run(runId) },
      { type: "message", message: { ...message(runId, "assistant", "", runId), parts } },
      waiting,
      waiting,
    ];
    server.emit(...events.map((event) => ({ ...event, runId, eventId: String(++count) })));
  }
  await until(() => store.eventId === "8" && server.to(answer).length);
  expect(execute.mock.calls).toEqual([[{ runId: "mine" }]]);
  expect(server.to(answer)[0]?.body).toEqual({ result: null });
});
