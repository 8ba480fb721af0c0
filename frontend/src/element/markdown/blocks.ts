import MarkdownIt, { type Token } from "markdown-it";
import remend from "remend";

/** A paragraph, list, table or other top-level piece of a text. */
export interface Block {
  /** Its offset in the text. */
  start: number;
  tokens: Token[];
}

export interface Parsed {
  text: string;
  blocks: Block[];
}

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
// Otherwise "setup.py" and "README.md" are taken for web addresses.
parser.linkify.set({ fuzzyLink: false });

/** Past this, mending the half-written end costs more than a frame can spare. */
const LONGEST_MENDED = 10_000;

/**
 * Parse a text. If it extends `previous`, only the end is parsed again, and the blocks before keep
 * their identity, so a delta costs the same however long the answer is.
 */
export function parse(source: string, growing: boolean, previous?: Parsed): Parsed {
  const text = source.replace(/\r\n?/g, "\n");
  // A link's definition may stand anywhere, so a finished text that could have one is read as a whole.
  const reusable = previous && text.startsWith(previous.text) && (growing || !text.includes("]:"));
  // More text can still merge the last block into the one before, as a list item or a table row does.
  const kept = reusable ? previous.blocks.slice(0, -2) : [];
  const offset = (kept.length > 0 && previous?.blocks[kept.length]?.start) || 0;
  const blocks = [...kept, ...toBlocks(text.slice(offset), offset)];
  const last = blocks.at(-1);
  // Only the last block: mending changes characters, and the blocks before it are kept for good.
  if (growing && last && text.length - last.start < LONGEST_MENDED) {
    const written = text.slice(last.start);
    const mended = mend(written);
    if (mended !== written) blocks.splice(-1, 1, ...toBlocks(mended, last.start));
  }
  return { text, blocks };
}

function toBlocks(text: string, offset: number): Block[] {
  const lineStarts = [0, ...Array.from(text.matchAll(/\n/g), ({ index }) => index + 1)];
  const blocks: Block[] = [];
  for (const token of parser.parse(text, {})) {
    const opens = token.level === 0 && token.nesting >= 0;
    if (opens) blocks.push({ start: offset + (lineStarts[token.map?.[0] ?? 0] ?? text.length), tokens: [] });
    blocks.at(-1)?.tokens.push(token);
  }
  return blocks;
}

/** Close what is still open, so that half-written bold text or a link does not flash its markup. */
function mend(text: string): string {
  return remend(text, { linkMode: "text-only", katex: false, htmlTags: false });
}
