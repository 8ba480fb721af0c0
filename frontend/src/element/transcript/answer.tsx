import { CircleAlert, Lightbulb } from "lucide";
import { useMemo } from "preact/hooks";
import type { Message, Part, Run } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Disclosure } from "../controls/disclosure.js";
import { Icon } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { useAction } from "../hooks.js";
import { Markdown } from "../markdown/markdown.js";
import { memo, sameItems } from "../memo.js";
import { AnswerActions } from "./answer-actions.js";
import { DataCard } from "./data-card.js";
import { Media } from "./media.js";
import type { AnswerRow } from "./rows.js";
import { isSource, Sources, SourcesContext, sourcesOf } from "./sources.js";
import { ToolCall } from "./tool-call.js";

export interface AnswerProps {
  row: AnswerRow;
  /** Whether this is the last row of the transcript. */
  latest: boolean;
  rating?: "up" | "down";
}

export const Answer = memo((props: AnswerProps) => {
  const strings = useStrings();
  const { messages, run, live } = props.row;
  const found = JSON.stringify(sourcesOf(messages));
  const sources = useMemo(() => JSON.parse(found), [found]);
  const working = live && run?.status !== "waiting";
  const lastPart = messages.at(-1)?.parts.at(-1);
  const growing = working && run?.phase !== "tool" ? lastPart : undefined;
  const showsProgress = growing ? "text" in growing : run?.phase === "tool";
  return (
    // While it is busy, a screen reader holds back what would be hundreds of announcements.
    <article
      class={props.latest ? "row answer latest" : "row answer"}
      part="answer"
      aria-label={strings.assistant}
      aria-busy={working}
    >
      <SourcesContext.Provider value={sources}>
        {messages.map((message) => (
          <div key={message.id} class="message" data-message={message.id}>
            {message.parts.map((part) => (
              <PartView key={part.id} part={part} growing={part === growing} />
            ))}
            <Ending
              message={message}
              explained={message === messages.at(-1) && run?.status !== "completed"}
            />
          </div>
        ))}
      </SourcesContext.Provider>
      {working && !showsProgress && <div class="pulse" role="img" aria-label={strings.thinking} />}
      <Sources sources={sources} />
      {run?.status === "interrupted" && <p class="note">{strings.stopped}</p>}
      {run?.status === "failed" && (
        <Failure run={run} retryId={props.latest ? props.row.lastId : undefined} />
      )}
      {!live && <AnswerActions {...props} />}
    </article>
  );
}, sameAnswer);

function sameAnswer(a: AnswerProps, b: AnswerProps): boolean {
  const [x, y] = [a.row, b.row];
  const sameRow =
    x.run === y.run && x.live === y.live && x.lastId === y.lastId && sameItems(x.messages, y.messages);
  return sameRow && a.latest === b.latest && a.rating === b.rating;
}

const PartView = memo(({ part, growing }: { part: Part; growing: boolean }) => {
  const strings = useStrings();
  switch (part.type) {
    case "text":
      return <Markdown text={part.text} growing={growing} />;
    case "reasoning": {
      const label = growing ? <span class="shimmer">{strings.thinking}</span> : strings.reasoning;
      return (
        <Disclosure summary={[<Icon key="icon" icon={Lightbulb} />, label]}>
          <Markdown text={part.text} growing={growing} />
        </Disclosure>
      );
    }
    case "tool-call":
      return <ToolCall part={part} />;
    case "media":
      return <Media part={part} />;
    case "data":
      return isSource(part) ? null : <DataCard part={part} />;
  }
});

/** Why a message ends early, unless the way that its run ended already says so. */
function Ending({ message: { metadata, parts }, explained }: { message: Message; explained: boolean }) {
  const strings = useStrings();
  const note =
    (metadata?.finishReason === "length" && strings.tooLong) ||
    (metadata?.finishReason === "content_filter" && strings.filtered) ||
    (metadata?.incomplete === true && parts.length > 0 && !explained && strings.incomplete);
  return note ? <p class="note">{note}</p> : null;
}

function Failure({ run, retryId }: { run: Run; retryId?: string }) {
  const strings = useStrings();
  const { store, report } = useChat();
  const [busy, act] = useAction(report);
  return (
    <div class="notice error" role={retryId ? "alert" : undefined}>
      <Icon icon={CircleAlert} />
      <span class="notice-text">{run.error?.message}</span>
      {retryId && (
        <button
          type="button"
          class="button"
          disabled={busy}
          onClick={() => act(() => store.regenerate(retryId))}
        >
          {strings.retry}
        </button>
      )}
    </div>
  );
}
