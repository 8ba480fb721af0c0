import { expect, test } from "vitest";
import { Memory } from "../src/client/memory.js";
import { EMPTY } from "../src/client/session-state.js";
import { SessionStore } from "../src/client/session-store.js";
import { Drafts } from "../src/element/composer/draft-store.js";
import { FakeServer, inTurn, refusal, run, until } from "./server.js";

const SEND = "POST sessions/s/runs";
const never = () => new Promise(() => {});

function setUp() {
  const server = new FakeServer();
  const services = { client: server.client(), memory: new Memory("localStorage", "") };
  const firstTab = new Memory("sessionStorage", "");
  const load = (tabMemory = firstTab) => ({
    draft: new Drafts({ ...services, tabMemory }).of("s"),
    store: new SessionStore(services.client, { id: "s" }),
  });
  return { server, load };
}

test("a refused message comes back in front of what was typed since", async () => {
  const { server, load } = setUp();
  server.routes[SEND] = () => refusal(429, "rate_limited");
  const { draft, store } = load();
  draft.write("First");
  const sending = draft.submit(store, "send");
  expect(draft.getSnapshot().text).toBe("");
  draft.write("Second");
  await sending;
  expect(draft.getSnapshot()).toMatchObject({ text: "First\n\nSecond", problem: { unsent: true } });
  expect(load().draft.getSnapshot().text).toBe("First\n\nSecond");
});

test("a new tab finds the draft, and cannot take it from the tab that wrote it", () => {
  const { load } = setUp();
  load().draft.write("Mine");
  const other = load(new Memory("sessionStorage", "other:")).draft;
  expect(other.getSnapshot().text).toBe("Mine");
  other.write("");
  expect(load().draft.getSnapshot().text).toBe("Mine");
});

async function reloadWhileSending() {
  const { server, load } = setUp();
  server.routes[SEND] = inTurn(never, () => ({ run: run("r") }));
  const before = load();
  before.draft.write("Hi");
  void before.draft.submit(before.store, "send");
  await until(() => server.calls.length);
  return { server, load, ...load() };
}

test("a message cut off by a reload comes back, and goes again with the same ids", async () => {
  const { server, load, draft, store } = await reloadWhileSending();
  expect(draft.getSnapshot().text).toBe("Hi");
  await draft.submit(store, "send");
  expect(server.calls[1]?.body).toEqual(server.calls[0]?.body);
  expect(load().draft.getSnapshot().text).toBe("");
});

test("it is cleared if the server turns out to have it", async () => {
  const { server, draft } = await reloadWhileSending();
  const runId = String(server.calls[0]?.body.runId);
  draft.dropIfDelivered({ ...EMPTY, status: "ready" });
  expect(draft.getSnapshot().text).toBe("Hi");
  draft.dropIfDelivered({ ...EMPTY, status: "ready", runs: { [runId]: run(runId) } });
  expect(draft.getSnapshot().text).toBe("");
});
