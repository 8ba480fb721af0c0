import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { fold } from "../src/client/fold.js";
import type { Message, SessionEvent } from "../src/client/types.js";

// Python's fold is checked against the same file.
const cases: { name: string; before: Message[]; events: SessionEvent[]; after: Message[] }[] = JSON.parse(
  readFileSync(new URL("../../tests/fixtures/fold.json", import.meta.url), "utf8"),
  (_, value) => Object.freeze(value),
);

test.each(cases)("$name", ({ before, events, after }) => {
  expect(events.reduce(fold, before)).toEqual(after);
});
