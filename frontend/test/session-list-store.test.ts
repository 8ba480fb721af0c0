import { expect, test } from "vitest";
import { SessionListStore } from "../src/client/session-list-store.js";
import { FakeServer, session } from "./server.js";

const ids = (list: SessionListStore) => list.getSnapshot().sessions.map(({ id }) => id);

test("changes keep the order and the filter, even while the list is loading", async () => {
  const server = new FakeServer();
  server.routes["GET sessions"] = () => ({ sessions: ["a", "b", "c"].map((id) => session({ id })) });
  const list = new SessionListStore(server.client());
  const loading = list.refresh();
  list.put(session({ id: "new", updatedAt: 2 }));
  await loading;
  list.put(session({ id: "c", pinned: true }));
  list.put(session({ id: "a", archived: true }));
  expect(ids(list)).toEqual(["c", "new", "b"]);
});

test("the answer to an earlier search does not replace a later one", async () => {
  const server = new FakeServer();
  let release = () => {};
  const held = new Promise<void>((resolve) => {
    release = resolve;
  });
  server.routes["GET sessions"] = async ({ query }) => {
    if (query.q === "slow") await held;
    return { sessions: [session({ id: query.q })] };
  };
  const list = new SessionListStore(server.client());
  const slow = list.filter({ q: "slow" });
  await list.filter({ q: "fast" });
  release();
  await slow;
  expect(ids(list)).toEqual(["fast"]);
});

test("a further page adds each session once, and a refresh keeps it open", async () => {
  const server = new FakeServer();
  server.routes["GET sessions"] = ({ query }) => ({
    sessions: (query.cursor ? ["b", "c"] : ["a", "b"]).map((id) => session({ id })),
    hasMore: !query.cursor,
    cursor: "next",
  });
  const list = new SessionListStore(server.client());
  await list.refresh();
  await list.loadMore();
  expect(ids(list)).toEqual(["a", "b", "c"]);
  await list.refresh();
  expect([ids(list), list.getSnapshot().cursor]).toEqual([["a", "b", "c"], undefined]);
});
