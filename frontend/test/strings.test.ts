import { expect, test } from "vitest";
import { en } from "../src/element/strings/en.js";
import { fill, stringsFor } from "../src/element/strings/index.js";

test("a translation has the same blanks as the English", () => {
  const blanks = (strings: object) =>
    Object.entries(strings).map(([name, text]) => [name, text.match(/\{\w+\}/g)]);
  expect(stringsFor("zh-hans").send).toBe("发送");
  expect(blanks(stringsFor("zh-CN"))).toEqual(blanks(en));
});

test("what fills a blank is taken literally", () => {
  expect(fill("Remove {name}", { name: "$& {name}" })).toBe("Remove $& {name}");
});
