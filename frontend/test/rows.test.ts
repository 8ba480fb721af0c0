import { expect, test } from "vitest";
import { EMPTY, type SessionState } from "../src/client/session-state.js";
import { toChunks } from "../src/element/transcript/chunk.js";
import { shownMessages, toRows } from "../src/element/transcript/rows.js";
import { message, run } from "./server.js";

function rows(state: Partial<SessionState>) {
  return toRows(shownMessages({ ...EMPTY, status: "ready", ...state }), state.runs ?? {});
}

function outline(state: Partial<SessionState>) {
  return rows(state).map((row) =>
    "message" in row ? row.message.id : [row.messages.map(({ id }) => id).join(), row.run?.status],
  );
}

test("a run's messages make one answer, which a steer splits; its end shows on the last", () => {
  const roles = { q: "user", a1: "assistant", a2: "assistant", steer: "user", a3: "assistant" } as const;
  const messages = Object.entries(roles).map(([id, role]) => message(id, role, ""));
  const runs = { r: run("r", "completed") };
  expect(outline({ messages, runs })).toEqual(["q", ["a1,a2", undefined], "steer", ["a3", "completed"]]);
});

test("a run that said nothing still has a row, and a posted message has its own", () => {
  const posted = { ...message("posted", "assistant", ""), runId: undefined };
  const state = { messages: [message("q", "user", ""), posted], runs: { r: run("r", "failed") } };
  expect(outline(state)).toEqual(["q", ["", "failed"], ["posted", undefined]]);
});

test("rows keep their keys from the moment of sending", () => {
  const active = run("r");
  const running = { activeRun: active, runs: { r: active } };
  const sending = rows({ outgoing: [{ id: "q", runId: "r", steer: false, input: { content: [] } }] });
  const started = rows({ ...running, messages: [message("q", "user", "")] });
  const answered = rows({ ...running, messages: [message("q", "user", ""), message("a", "assistant", "")] });
  const [keys, ...later] = [sending, started, answered].map((all) => all.map(({ key }) => key));
  expect(later).toEqual([keys, keys]);
});

test("a message stays in its chunk as older pages and new turns are added", () => {
  const all = Array.from({ length: 300 }, (_, n) =>
    message(`m${n}`, n % 2 ? "assistant" : "user", "", `r${n >> 1}`),
  );
  const starters = new Set<string>();
  const homes = (from: number, to: number) =>
    toChunks(all.slice(from, to), starters).flatMap((chunk) =>
      chunk.map(({ id }) => `${id} in ${chunk[0]?.id}`),
    );
  const [_halfAnswer, ...before] = homes(111, 200);
  expect(homes(0, 300)).toEqual(expect.arrayContaining(before));
  expect(starters.size).toBe(16);
});
