import type { Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useRef } from "preact/hooks";
import { useStrings } from "../environment.js";
import { memo } from "../memo.js";
import { Citation } from "../transcript/sources.js";
import { type Block, type Parsed, parse } from "./blocks.js";
import { CodeBlock } from "./code-block.js";
import { Link, RemoteImage } from "./link.js";

/** Tokens become elements directly. No string is ever read as HTML, so there is nothing to sanitise. */
export function Markdown({ text, growing }: { text: string; growing: boolean }) {
  const parsed = useRef<Parsed>(null);
  parsed.current = parse(text, growing, parsed.current ?? undefined);
  return (
    <div class="markdown">
      {parsed.current.blocks.map((block, index) => (
        <BlockView key={index} block={block} />
      ))}
    </div>
  );
}

const BlockView = memo(({ block }: { block: Block }) => <>{toNodes(block.tokens)}</>);

function toNodes(tokens: Token[]): ComponentChild[] {
  const open: { token: Token; siblings: ComponentChild[] }[] = [];
  let nodes: ComponentChild[] = [];
  for (const [index, token] of tokens.entries()) {
    if (token.hidden) continue;
    if (token.nesting === 1) {
      open.push({ token, siblings: nodes });
      nodes = [];
      continue;
    }
    const parent = token.nesting === -1 ? open.pop() : undefined;
    const opensItem = token.type === "inline" && tokens[index - 2]?.type === "list_item_open";
    const node = parent ? container(parent.token, nodes) : (opensItem && task(token)) || leaf(token);
    nodes = parent?.siblings ?? nodes;
    nodes.push(node);
  }
  return nodes;
}

function container(token: Token, children: ComponentChild[]): ComponentChild {
  const attribute = (name: string) => token.attrGet(name)?.toString();
  switch (token.tag) {
    case "a":
      return h(Link, { href: attribute("href"), title: attribute("title") }, children);
    case "table":
      return h(Table, { children });
    case "th":
    case "td":
      return h(token.tag, { class: attribute("style")?.replace("text-align:", "align-") }, children);
    case "ol":
      return h("ol", { start: Number(attribute("start") ?? 1) }, children);
    default:
      return h(token.tag, token.level === 0 && token.block ? { dir: "auto" } : {}, children);
  }
}

/** A list item that begins with "[ ]" or "[x]". */
function task({ children }: Token): ComponentChild {
  const [first, ...rest] = children ?? [];
  const mark = first?.type === "text" && /^\[([ xX])\] /.exec(first.content);
  if (!mark) return null;
  return (
    <label class="task">
      <input type="checkbox" checked={mark[1] !== " "} disabled />
      {withCitations(first.content.slice(mark[0].length))}
      {toNodes(rest)}
    </label>
  );
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return toNodes(token.children ?? []);
    case "fence":
    case "code_block":
      return (
        <CodeBlock
          code={token.content.replace(/\n$/, "")}
          language={token.info.trim().split(/\s/)[0] ?? ""}
        />
      );
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return <RemoteImage src={token.attrGet("src")?.toString()} alt={token.content} />;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return withCitations(token.content);
  }
}

function withCitations(text: string): ComponentChild[] {
  return text.split(/(\[\d+\])/).map((piece, index) => (index % 2 ? h(Citation, { marker: piece }) : piece));
}

function Table({ children }: { children: ComponentChild }) {
  return (
    // biome-ignore lint/a11y: it scrolls, so it must be reachable by keyboard and have a name.
    <div class="table" role="group" aria-label={useStrings().table} tabIndex={0}>
      <table>{children}</table>
    </div>
  );
}
