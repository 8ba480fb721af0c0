/** Run in Node by tests/browser/test_client.py, which starts the server: `node - URL TOKEN`. */
import assert from "node:assert/strict";
import { type Approval, adapterConfig } from "../src/chatkit/index.js";
import { put } from "../src/client/fold.js";
import { ChatClient, fold, type Message, type SessionEvent } from "../src/client/index.js";

const [url, token] = process.argv.slice(2);
const client = new ChatClient({ url, headers: { Authorization: `Token ${token}` } });
const scripted = (...steps: object[]) => ({
  content: [{ type: "text", text: `[[ ${JSON.stringify(steps)} ]]` }],
});

async function endpoints() {
  const { id } = await client.createSession({ title: "From Node" });
  const file = await client.upload(new File(["你好"], "note.txt", { type: "text/plain" }));
  assert.equal(await (await client.download(file.id)).text(), "你好");
  assert.equal(await (await fetch(await client.attachmentLink(file.id))).text(), "你好");

  const run = await client.send(id, { ...scripted({ words: 5 }), attachments: [file] });
  let messages: readonly Message[] = [];
  for await (const event of client.runEvents(id, run.id))
    if ("eventId" in event) messages = fold(messages, event);
  assert.deepEqual(messages, (await client.history(id)).messages);
  assert.equal((await client.getRun(id, run.id)).status, "completed");
  assert.equal((await client.getSession(id)).title, "From Node");
  assert.match(await (await client.export(id, "json")).text(), /w4/);
  assert.ok((await client.agents()).includes("tester"));
  assert.ok(Object.keys(await client.usage()).length > 0);
  assert.ok("openapi" in (await client.schema()));
  await assert.rejects(client.send(id, " "), { code: "invalid_input", status: 400 });
}

/** Drives the callbacks as the contract says ChatKit does, and keeps what its store would hold. */
async function chatkit() {
  const { id: sessionId } = await client.createSession();
  const config = adapterConfig(client, { onReset: () => assert.fail("Nothing changed elsewhere.") });
  const frames = await config.subscribe({ sessionId });
  let messages: readonly Message[] = (await config.history({ sessionId })).messages;

  async function readUntil(type: string, phase?: string) {
    while (true) {
      for (const update of config.protocol.decodeEvent((await frames.next()).value.data)) {
        if (update.type === "message") messages = put(messages, update.message);
        if (update.type === "delta") messages = fold(messages, update as SessionEvent);
        if (update.type === type && (update.type !== "phase" || update.phase === phase)) return;
      }
    }
  }
  const assertStored = async () => assert.deepEqual(messages, (await client.history(sessionId)).messages);

  const refund = { calls: [{ name: "refund", args: { name: "chatkit" } }] };
  await config.run({
    sessionId,
    runId: "r1",
    messageId: "m1",
    body: scripted(refund, { words: 9, pause: 0.02 }),
  });
  await readUntil("phase", "waiting");
  const card = messages.at(-1)?.parts.find((part) => part.type === "data");
  assert.ok(card);
  const { runId, toolCallId } = card.data as Approval;
  await client.answer(sessionId, runId, toolCallId, { approved: true });
  await readUntil("completed");
  await assertStored();

  messages = [];
  const long = scripted({ words: 3000, pause: 0.02 });
  await config.edit({ sessionId, runId: "r2", targetRunId: "r1", messageId: "m2", body: long });
  await readUntil("delta");
  await config.resume({ sessionId, runId: "r2" });
  await config.steer({ sessionId, runId: "r2", body: scripted() });
  await config.abort({ sessionId, runId: "r2" });
  await readUntil("interrupted");
  await assertStored();

  await config.regenerate({ sessionId, runId: "r3", targetRunId: "r2" });
  await config.abort({ sessionId, runId: "r3" });
  await readUntil("interrupted");
  assert.deepEqual(
    (await config.history({ sessionId })).runSnapshots.map(({ id }) => id),
    ["r3"],
  );
  await frames.return();
}

await chatkit();
await endpoints();
