import type { ChatClient } from "./client.js";
import { hasCode, toChatError } from "./errors.js";
import { Memory } from "./memory.js";
import type { SessionState } from "./session-state.js";
import type { Answer, ToolCallPart, ToolDefinition } from "./types.js";

/** A tool that the model may call and the page executes. */
export interface ClientTool extends ToolDefinition {
  /** The result goes to the model; so does the message of what is thrown. Check `args`: a model wrote it. */
  execute(args: Record<string, unknown>): unknown;
}

type Answers = Record<string, Answer>;

const INTERRUPTED = { error: "The page was reloaded while the tool ran, so its outcome is unknown." };

// Shared by all stores, so that leaving a session and coming back does not answer a call twice.
const answering = new Set<string>();
// Session storage belongs to one tab and outlives a reload.
const memory = new Memory("sessionStorage", "chatkit:tools:");

/** Executes each call of a client tool at most once, in the tab that started its run. */
export class ClientTools {
  constructor(
    private readonly client: ChatClient,
    private readonly sessionId: string,
    private readonly getTools: () => readonly ClientTool[],
  ) {}

  /** Make a run this tab's own, and return the definitions to send with it. */
  offer(runId: string): ToolDefinition[] | undefined {
    const tools = this.getTools();
    if (tools.length === 0) return undefined;
    memory.set(runId, memory.get(runId) ?? {});
    return tools.map(({ name, description, parameters }) => ({ name, description, parameters }));
  }

  forget(runId: string): void {
    memory.set(runId, undefined);
  }

  answerOpenCalls({ activeRun, messages }: SessionState): void {
    if (activeRun?.status !== "waiting" || !memory.get(activeRun.id)) return;
    for (const message of messages.filter(({ runId }) => runId === activeRun.id)) {
      for (const part of message.parts) {
        if (part.type === "tool-call" && part.state === "awaiting-result")
          void this.answer(activeRun.id, part);
      }
    }
  }

  private async answer(runId: string, call: ToolCallPart): Promise<void> {
    const key = `${runId}/${call.toolCallId}`;
    const tool = this.getTools().find(({ name }) => name === call.toolName);
    if (!tool || answering.has(key)) return;
    answering.add(key);
    const keep = (answer: Answer) => {
      memory.set(runId, { ...memory.get<Answers>(runId), [key]: answer });
      return answer;
    };
    const give = (answer: Answer) => this.client.answer(this.sessionId, runId, call.toolCallId, answer);
    try {
      let answer = memory.get<Answers>(runId)?.[key];
      if (!answer) {
        const { args } = await this.client.wholePart(call);
        keep(INTERRUPTED);
        answer = keep(await execute(tool, args));
      }
      await give(answer).catch((error) => {
        if (!hasCode(error, "too_large", "invalid_input")) throw error;
        return give(keep({ error: `The tool's result was refused: ${error.message}` }));
      });
    } catch {
      // The answer is kept, and goes again when the connection is back if the call is still open.
    } finally {
      answering.delete(key);
    }
  }
}

async function execute(tool: ClientTool, args: unknown): Promise<Answer> {
  try {
    const result = await tool.execute(args as Record<string, unknown>);
    return { result: JSON.parse(JSON.stringify(result) ?? "null") };
  } catch (error) {
    return { error: toChatError(error).message || "The tool failed." };
  }
}
