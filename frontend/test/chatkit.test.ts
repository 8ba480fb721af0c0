import { expect, onTestFinished, test, vi } from "vitest";
import { adapterConfig } from "../src/chatkit/index.js";
import { delta, FakeServer, inTurn, message, page, run, until } from "./server.js";

const HISTORY = "GET sessions/s/history";
const answering = () => page({ messages: [message("a", "assistant", "He")], currentRun: run("r") });

async function subscribe(server: FakeServer) {
  const onReset = vi.fn();
  const config = adapterConfig(server.client(), { onReset });
  const frames = await config.subscribe({ sessionId: "s" });
  onTestFinished(() => void frames.return());
  await until(() => server.streaming);
  const next = async () => config.protocol.decodeEvent((await frames.next()).value.data);
  return { config, frames, next, onReset };
}

test("what ChatKit buffers before the history can be applied on top of it", async () => {
  const server = new FakeServer();
  server.routes[HISTORY] = answering;
  const { config, next } = await subscribe(server);
  server.emit(delta(1, "l"));
  expect(await next()).toEqual([{ type: "message", message: message("a", "assistant", "Hel") }]);
  expect(await config.history({ sessionId: "s" })).toMatchObject({
    messages: [message("a", "assistant", "Hel")],
    activeRun: { runId: "r", eventId: "1" },
  });
  server.emit(delta(2, "lo"));
  expect(await next()).toEqual([{ type: "delta", messageId: "a", partId: "p", text: "lo" }]);
});

test("a part becomes a whole message, with a card for its approval", async () => {
  const server = new FakeServer();
  server.routes[HISTORY] = answering;
  const { next } = await subscribe(server);
  const call = { toolCallId: "c", toolName: "refund", args: { amount: 5 } };
  const part = { id: "t", type: "tool-call", state: "awaiting-approval", ...call };
  server.emit({ type: "part", eventId: "1", runId: "r", messageId: "a", part });
  const card = { kind: "chatkit.approval", data: { sessionId: "s", runId: "r", ...call } };
  expect(await next()).toMatchObject([{ type: "message", message: { parts: [{ text: "He" }, part, card] } }]);
});

test("an idle subscription reconnects, and a reset catches up on the run that was open", async () => {
  const server = new FakeServer();
  const finished = { messages: [message("a", "assistant", "Hello")], runSnapshots: [run("r", "completed")] };
  server.routes[HISTORY] = inTurn(answering, () => page(finished));
  const { config, frames, onReset } = await subscribe(server);
  server.drop();
  await until(() => server.streaming);
  server.emit({ type: "reset" });
  const { data } = (await frames.next()).value;
  expect(data.updates).toEqual([{ type: "message", message: finished.messages[0] }, { type: "completed" }]);
  expect(config.protocol.identifyEvent(data)).toMatchObject({ runId: "r", endsResponse: true });
  expect(onReset).not.toHaveBeenCalled();
});

test("resume feeds the open subscription and returns no stream", async () => {
  const server = new FakeServer();
  server.routes[HISTORY] = answering;
  const { config, next } = await subscribe(server);
  expect((await config.resume({ sessionId: "s", runId: "r" })).body).toBeNull();
  expect((await next()).map(({ type }) => type)).toEqual(["message", "phase"]);
});

test("an edit made elsewhere asks the app to open the session again", async () => {
  const server = new FakeServer();
  const { onReset } = await subscribe(server);
  server.emit({ type: "history.replaced", eventId: "1", messageId: "q" });
  await until(() => onReset.mock.calls.length);
  expect(onReset).toHaveBeenCalledWith("s");
});

test("return() ends a pending next() and the connection", async () => {
  const server = new FakeServer();
  const { frames } = await subscribe(server);
  const pending = frames.next();
  await frames.return();
  expect((await pending).done).toBe(true);
  await until(() => !server.streaming);
});

test("subscribing to an unknown session rejects", async () => {
  const subscribing = adapterConfig(new FakeServer().client()).subscribe({ sessionId: "unknown" });
  await expect(subscribing).rejects.toMatchObject({ code: "not_found" });
});
