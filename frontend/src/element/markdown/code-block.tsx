import { type ComponentChild, h } from "preact";
import { useEffect, useState } from "preact/hooks";
import { CopyButton } from "../controls/copy-button.js";
import { useEnvironment } from "../environment.js";
import { memo } from "../memo.js";
import type { highlight, Span } from "./highlighter.js";

/** Code up to this length is coloured at every delta; longer code once it has stopped growing. */
const LONGEST_LIVE = 2000;
const LONGEST_COLOURED = 30_000;
const SETTLE_MS = 300;

let highlighter: Promise<{ highlight: typeof highlight }> | undefined;

export const CodeBlock = memo(({ code, language }: { code: string; language: string }) => {
  const { strings, highlighterUrl } = useEnvironment();
  const [coloured, setColoured] = useState<{ code: string; nodes: ComponentChild[] }>();

  useEffect(() => {
    if (!language || code.length > LONGEST_COLOURED) return;
    async function colour() {
      highlighter ??= import(highlighterUrl);
      const spans = (await highlighter).highlight(code, language);
      if (spans) setColoured({ code, nodes: spans.map(toNode) });
    }
    // A task for each block, so that a page full of code does not hold up a frame. Plain code will do
    // if the highlighter cannot be loaded.
    const timer = setTimeout(() => colour().catch(() => {}), code.length > LONGEST_LIVE ? SETTLE_MS : 0);
    return () => clearTimeout(timer);
  }, [code, language, highlighterUrl]);

  const done = coloured && code.startsWith(coloured.code) ? coloured : { code: "", nodes: [] };
  return (
    <div class="code-block">
      <div class="code-bar">
        <span>{language}</span>
        <CopyButton text={code} label={strings.copyCode} />
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so it must be reachable by keyboard. */}
      <pre tabIndex={0}>
        <code>
          {done.nodes}
          {code.slice(done.code.length)}
        </code>
      </pre>
    </div>
  );
});

function toNode(span: Span): ComponentChild {
  if (span.type !== "element") return "value" in span ? span.value : null;
  return h("span", { class: (span.properties.className as string[]).join(" ") }, span.children.map(toNode));
}
