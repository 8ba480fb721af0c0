import { useEffect, useState } from "preact/hooks";
import type { SessionState } from "../../client/session-state.js";
import { memo } from "../memo.js";
import { Answer } from "./answer.js";
import { Question } from "./question.js";
import { type Row, sameRow } from "./rows.js";

const CHUNK_ROWS = 50;

/**
 * Split rows into chunks, which are rendered, laid out and painted as one or not at all. `starters`
 * remembers where chunks begin, so that no row moves to another chunk and loses its state.
 */
export function toChunks(rows: Row[], starters: Set<string>): Row[][] {
  const chunks: Row[][] = [];
  for (const row of rows) {
    const chunk = chunks.at(-1);
    // A page may begin in the middle of an answer. That row changes when the rest of it is loaded.
    const closed = !chunk?.[0] || !starters.has(chunk[0].key) || chunk.length >= CHUNK_ROWS;
    if (closed && "message" in row) starters.add(row.key);
    if (!chunk || starters.has(row.key)) chunks.push([row]);
    else chunk.push(row);
  }
  return chunks;
}

interface Props {
  rows: Row[];
  feedback: SessionState["feedback"];
  /** Whether this is the last chunk of the transcript. */
  latest: boolean;
}

export const Chunk = memo(({ rows, feedback, latest }: Props) => {
  // The browser may skip a chunk only once it knows its height. With a guess, the transcript would
  // jump as the reader scrolled up to it.
  const [measured, setMeasured] = useState(false);
  useEffect(() => void requestAnimationFrame(() => setMeasured(true)), []);
  return (
    <div class={measured && !latest ? "chunk skippable" : "chunk"}>
      {rows.map((row) =>
        "message" in row ? (
          <Question key={row.key} message={row.message} stored={row.stored} />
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
  if (a.latest !== b.latest || a.feedback !== b.feedback || a.rows.length !== b.rows.length) return false;
  return a.rows.every((row, index) => sameRow(row, b.rows[index] as Row));
}
