import { useEffect, useState } from "preact/hooks";
import type { SessionState } from "../../client/session-state.js";
import { memo, sameItems } from "../memo.js";
import { Answer } from "./answer.js";
import { Question } from "./question.js";
import { type ShownMessage, toRows } from "./rows.js";

const CHUNK_MESSAGES = 20;

/**
 * Split messages into chunks of whole turns, which are rendered, laid out and painted as one or not at
 * all. `starters` remembers where chunks begin, so that no row moves to another and loses its state.
 */
export function toChunks(messages: readonly ShownMessage[], starters: Set<string>): ShownMessage[][] {
  const chunks: ShownMessage[][] = [];
  let chunk: ShownMessage[] = [];
  for (const message of messages) {
    // A page may begin in the middle of a turn. That piece joins its start when that has been loaded.
    const closed = !chunk[0] || chunk.length >= CHUNK_MESSAGES || !starters.has(chunk[0].id);
    const opensTurn = !message.runId || (message.role === "user" && !message.metadata?.steer);
    if (closed && opensTurn) starters.add(message.id);
    if (!chunk[0] || starters.has(message.id)) {
      chunk = [];
      chunks.push(chunk);
    }
    chunk.push(message);
  }
  return chunks;
}

interface Props extends Pick<SessionState, "runs" | "feedback"> {
  messages: ShownMessage[];
  /** Whether this is the last chunk of the transcript. */
  latest: boolean;
}

export const Chunk = memo(({ messages, runs, feedback, latest }: Props) => {
  // The browser may skip a chunk only once it knows its height. With a guess, the transcript would
  // jump as the reader scrolled up to it.
  const [measured, setMeasured] = useState(false);
  useEffect(() => void requestAnimationFrame(() => setMeasured(true)), []);
  const rows = toRows(messages, runs);
  return (
    <div class={measured && !latest ? "chunk skippable" : "chunk"}>
      {rows.map((row) =>
        "message" in row ? (
          <Question key={row.key} message={row.message} />
        ) : (
          <Answer
            key={row.key}
            row={row}
            latest={latest && row === rows.at(-1)}
            rating={feedback[row.lastId]?.rating}
          />
        ),
      )}
    </div>
  );
}, sameChunk);

function sameChunk(a: Props, b: Props): boolean {
  if (a.latest !== b.latest || a.feedback !== b.feedback || !sameItems(a.messages, b.messages)) return false;
  return a.runs === b.runs || a.messages.every(({ runId = "" }) => a.runs[runId] === b.runs[runId]);
}
