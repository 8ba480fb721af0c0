import { expect, test, vi } from "vitest";
import { FakeServer, inTurn, refusal, run, unreachable } from "./server.js";

const SEND = "POST sessions/s/runs";

test("a send that is retried has the same run id", async () => {
  const server = new FakeServer();
  const proxyError = () => new Response("<h1>Bad gateway</h1>", { status: 502 });
  server.routes[SEND] = inTurn(unreachable, proxyError, () => ({ run: run("r") }));
  await server.client().send("s", "Hi");
  const [first, ...retries] = server.to(SEND).map(({ body }) => body);
  expect(first).toEqual({ input: "Hi", runId: expect.stringMatching(/^\w{24}$/) });
  expect(retries).toEqual([first, first]);
});

test("a fork, which has no id to repeat, is not retried", async () => {
  const server = new FakeServer();
  server.routes["POST sessions/s/fork"] = unreachable;
  await expect(server.client().fork("s", "m")).rejects.toMatchObject({ code: "network" });
  expect(server.calls).toHaveLength(1);
});

test("a refusal carries its code and the time to wait, and is not retried", async () => {
  const server = new FakeServer();
  server.routes[SEND] = () => refusal(429, "rate_limited", { "Retry-After": "7" });
  const error = { code: "rate_limited", status: 429, retryAfter: 7 };
  await expect(server.client().send("s", "Hi")).rejects.toMatchObject(error);
  expect(server.calls).toHaveLength(1);
});

test("a login page is not taken for an answer", async () => {
  const server = new FakeServer();
  server.routes[SEND] = () => new Response("<form>Sign in</form>");
  await expect(server.client().send("s", "Hi")).rejects.toMatchObject({ code: "bad_response" });
});

test("credentials are asked for at each request, and the CSRF token goes only with writes", async () => {
  vi.stubGlobal("document", { cookie: "xcsrftoken=wrong; csrftoken=right" });
  const server = new FakeServer();
  server.routes[SEND] = () => ({ run: run("r") });
  let count = 0;
  const client = server.client({ headers: async () => ({ Authorization: `Bearer ${++count}` }) });
  await client.history("s");
  await client.send("s", "Hi");
  vi.unstubAllGlobals();
  expect(
    server.calls.map(({ headers }) => [headers.get("Authorization"), headers.get("X-CSRFToken")]),
  ).toEqual([
    ["Bearer 1", null],
    ["Bearer 2", "right"],
  ]);
});

test("an id from a link stays one path segment", async () => {
  const server = new FakeServer();
  await expect(server.client().deleteSession("a/../b?c")).rejects.toThrow();
  await expect(server.client().history("..")).rejects.toMatchObject({ code: "not_found" });
  expect(server.calls.map(({ route }) => route)).toEqual(["DELETE sessions/a%2F..%2Fb%3Fc"]);
});
