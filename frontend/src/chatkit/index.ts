import type { ChatClient } from "../client/client.js";
import { ChatError } from "../client/errors.js";
import type { HistoryResult, Input, Metadata } from "../client/types.js";
import { Feed } from "./feed.js";
import { protocol, withApprovals } from "./protocol.js";

export { APPROVAL_KIND, type Approval, type Frame, type ProtocolUpdate } from "./protocol.js";

export interface AdapterOptions {
  /** Asked at each send. Reaches the agent as `ctx.client_context`. */
  context?(): Metadata | undefined;
  /**
   * The history changed in a way that no update can express, as by an edit in another tab.
   * Release the session and open it again.
   */
  onReset?(sessionId: string): void;
}

interface RunCall {
  sessionId: string;
  runId: string;
  messageId?: string;
}

type Sending = RunCall & { body: Input };
type Replacing = { targetRunId: string };

/** Everything that ChatKit's `createAdapter` takes: `createAdapter(adapterConfig(client))`. */
export function adapterConfig(client: ChatClient, options: AdapterOptions = {}) {
  const feeds = new Set<Feed>();
  const feedOf = (sessionId: string) => [...feeds].findLast((feed) => feed.store.id === sessionId);

  function start({ sessionId, runId, messageId }: RunCall) {
    feedOf(sessionId)?.ownRuns.set(runId, messageId !== undefined);
    return { runId, context: options.context?.() };
  }

  /** ChatKit names a turn by its run; the server names it by the message that opened it. */
  async function openingMessageId(sessionId: string, runId: string): Promise<string> {
    let cursor: string | undefined;
    do {
      const page = await client.history(sessionId, { cursor, limit: 200 });
      const found = page.messages.find(
        (message) => message.runId === runId && message.role === "user" && !message.metadata?.steer,
      );
      if (found) return found.id;
      cursor = page.hasMore ? page.cursor : undefined;
    } while (cursor);
    throw noSuchRun(runId);
  }

  return {
    protocol,
    historyPaging: true,

    async subscribe({ sessionId }: { sessionId: string }) {
      const feed: Feed = new Feed(client, sessionId, {
        onReset: () => options.onReset?.(sessionId),
        onEnd: () => feeds.delete(feed),
      });
      feeds.add(feed);
      await feed.ready;
      return feed.frames;
    },

    async history({ sessionId, cursor }: { sessionId: string; cursor?: string }): Promise<HistoryResult> {
      const page = (!cursor && feedOf(sessionId)?.history()) || (await client.history(sessionId, { cursor }));
      return { ...page, messages: page.messages.map((message) => withApprovals(sessionId, message)) };
    },

    async run(call: Sending) {
      await client.send(call.sessionId, call.body, { ...start(call), messageId: call.messageId });
      return accepted();
    },

    async edit(call: Sending & Replacing) {
      const targetId = await openingMessageId(call.sessionId, call.targetRunId);
      await client.edit(call.sessionId, targetId, call.body, { ...start(call), messageId: call.messageId });
      return accepted();
    },

    async regenerate(call: RunCall & Replacing) {
      const targetId = await openingMessageId(call.sessionId, call.targetRunId);
      await client.regenerate(call.sessionId, targetId, start({ ...call, messageId: undefined }));
      return accepted();
    },

    async steer({ sessionId, runId, targetRunId = runId, body, messageId }: Sending & Partial<Replacing>) {
      await client.steer(sessionId, targetRunId, body, messageId);
      return accepted();
    },

    async abort({ sessionId, runId }: RunCall) {
      await client.abort(sessionId, runId);
      return accepted();
    },

    /** With a subscription open no callback may return a stream, so this feeds the subscription. */
    async resume({ sessionId, runId }: RunCall) {
      if (!feedOf(sessionId)?.replay(runId)) throw noSuchRun(runId);
      return accepted();
    },
  };
}

function accepted(): Response {
  return new Response(null, { status: 202 });
}

function noSuchRun(runId: string): ChatError {
  return new ChatError({ code: "not_found", message: `The run ${runId} is not in the history.` });
}
