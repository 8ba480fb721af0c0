// @vitest-environment happy-dom
import { render } from "preact";
import { expect, test } from "vitest";
import { type Chat, ChatContext } from "../src/element/chat.js";
import { type Environment, EnvironmentContext } from "../src/element/environment.js";
import { parse } from "../src/element/markdown/blocks.js";
import { Markdown } from "../src/element/markdown/markdown.js";
import { en } from "../src/element/strings/en.js";

function show(text: string, growing = false, root = document.createElement("div")) {
  render(
    <EnvironmentContext.Provider value={{ strings: en } as Environment}>
      <ChatContext.Provider value={{} as Chat}>
        <Markdown text={text} growing={growing} />
      </ChatContext.Provider>
    </EnvironmentContext.Provider>,
    root,
  );
  return root;
}

test.each([
  "<script>alert(1)</script> <img src=x onerror=alert(1)>",
  "[a](javascript:alert(1)) [b](JaVaScRiPt&colon;alert(1)) <vbscript:x>",
  "[a](data:image/png;base64,AA) [b](blob:http://localhost/1) [c](ms-word:ofe)",
  "![a](http://localhost/leak?secret) ![b][c]\n\n[c]: //localhost/leak",
  "See setup.py and README.md",
])("nothing loads or links in %j", (text) => {
  expect(show(text).querySelector("script, img, a")).toBeNull();
});

test("links, tables, lists and code are rendered", () => {
  const root = show("[a](https://example.com/)\n\n|x|\n|-:|\n|1|\n\n3. **b**\n\n```\n<i>\n```");
  expect(root.querySelector("a")).toMatchObject({ href: "https://example.com/", target: "_blank" });
  expect(root.querySelector("td.align-right")?.textContent).toBe("1");
  expect(root.querySelector("ol[start='3'] strong")?.textContent).toBe("b");
  expect(root.querySelector("pre")?.textContent).toBe("<i>");
});

test("a task list has boxes", () => {
  const root = show("- [ ] to **do**\n- [x] done\n- not [x] one\n\n[x] nor this");
  const tasks = [...root.querySelectorAll("input")].map((box) => [
    box.checked,
    box.parentElement?.textContent,
  ]);
  expect(tasks).toEqual([
    [false, "to do"],
    [true, "done"],
  ]);
});

test("half-written markup is closed while it grows, and left as typed once it has ended", () => {
  expect(show("So **very", true).querySelector("strong")?.textContent).toBe("very");
  expect(show("So **very").textContent).toBe("So **very");
});

const PIECES = [
  ...[
    "# Title\n",
    "plain words ",
    "**bold** ",
    "`code` ",
    "\n",
    "\n\n",
    "\r\n",
    "- item\n",
    "1. item\n",
    "  more\n",
  ],
  ...[
    "> quote\n",
    "```\n",
    "    indented\n",
    "|a|b|\n",
    "|-|-|\n",
    "---\n",
    "===\n",
    "[x] ",
    "[x]: /to\n",
    "*",
  ],
];

test("a text that arrived in pieces ends up as if it had come whole", () => {
  let seed = 1;
  const random = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 150; round++) {
    const text = Array.from({ length: 25 }, () => PIECES[random(PIECES.length)]).join("");
    const root = document.createElement("div");
    for (let end = 1; end < text.length; end += 1 + random(12)) show(text.slice(0, end), true, root);
    expect(outline(show(text, false, root)), text).toEqual(outline(show(text)));
  }
});

test("what was changed to show a half-written block does not stay", () => {
  const text = "- > 25 items\n\ntwo\n\nthree\n\nfour";
  const root = document.createElement("div");
  for (let end = 1; end <= text.length; end++) show(text.slice(0, end), true, root);
  expect(outline(show(text, false, root))).toEqual(outline(show(text)));
});

function outline(root: Element) {
  return [...root.querySelectorAll("*")].map(({ tagName, textContent }) => [tagName, textContent]);
}

test("a delta leaves the earlier blocks as they are", () => {
  const before = parse("one\n\ntwo\n\nthree\n\nfour", true);
  const after = parse(`${before.text} and more`, true, before);
  expect(after.blocks.map((block, index) => block === before.blocks[index])).toEqual([
    true,
    true,
    false,
    false,
  ]);
});
