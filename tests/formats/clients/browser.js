// Plays a signed-in browser that runs the modules printed in docs/. The tests command it, one JSON line at a time.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import * as agUi from "./ag-ui.js";
import * as aiSdk from "./ai-sdk.js";
import * as chatkit from "./chatkit.js";

const realFetch = fetch;
const objects = new Map();
let warnings = [];
let posts = [];
let connections = new AbortController();

console.warn = console.error = (...words) => warnings.push(words.join(" "));

/** Import the first JavaScript block of a page, with the packages that it names replaced by ours. */
function importFromDocs(page, packages = {}) {
  const markdown = readFileSync(new URL(`../../../docs/${page}.md`, import.meta.url), "utf8");
  const source = markdown
    .match(/```js\n(.*?)```/s)[1]
    .replace(/from "(.*?)"/g, (_, name) => `from "${import.meta.resolve(packages[name] ?? name)}"`);
  return import(`data:text/javascript,${encodeURIComponent(source)}`);
}

const browser = {
  signIn({ site, cookie }) {
    globalThis.document = { cookie };
    globalThis.fetch = (url, init = {}) => {
      if (init.body) posts.push(JSON.parse(init.body));
      const headers = new Headers(init.headers);
      headers.set("Cookie", cookie);
      const signal = AbortSignal.any([connections.signal, init.signal].filter(Boolean));
      return realFetch(new URL(url, site), { ...init, headers, signal });
    };
    [warnings, posts] = [[], []];
    objects.clear();
    objects.set("browser", browser);
  },
  async open(name, format, options) {
    objects.set(name, await { agUi, aiSdk, chatkit }[format].open(importFromDocs, options));
  },
  dropConnections() {
    connections.abort();
    connections = new AbortController();
  },
  warnings: () => warnings,
  posts: () => posts,
};
objects.set("browser", browser);

let started;
for await (const line of createInterface({ input: process.stdin })) {
  const { name, method, args, mode } = JSON.parse(line);
  let reply = {};
  try {
    const outcome = mode === "join" ? started : objects.get(name)[method](...args);
    if (mode === "start") (started = outcome).catch(() => {});
    else reply = { value: await outcome };
  } catch (error) {
    reply = { error: { message: error.message, status: error.status, payload: error.payload } };
  }
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}
process.exit();
