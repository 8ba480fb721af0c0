import { GitBranch, RefreshCw, ThumbsDown, ThumbsUp } from "lucide";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Feedback, Run } from "../../client/types.js";
import { useChat } from "../chat.js";
import { CopyButton } from "../controls/copy-button.js";
import { IconButton } from "../controls/icon.js";
import { TextBox } from "../controls/text-box.js";
import { useEnvironment, useStrings } from "../environment.js";
import { useAction } from "../hooks.js";
import { fill } from "../strings/index.js";
import type { AnswerProps } from "./answer.js";
import { messageText } from "./rows.js";

export function AnswerActions({ row: { messages, lastId, run }, latest, rating }: AnswerProps) {
  const { strings, client } = useEnvironment();
  const { store, report, open } = useChat();
  const [, act] = useAction(report);
  const [commenting, setCommenting] = useState(false);
  const text = messages.map(messageText).filter(Boolean).join("\n\n");
  // Regenerating an earlier answer would discard every later turn, which one stray click must not do.
  const regenerable = latest && run !== undefined && run.status !== "failed";
  if (!text && !regenerable) return null;

  async function rate(feedback: Feedback | null) {
    await store.setFeedback(lastId, feedback);
    setCommenting(feedback?.rating === "down" && feedback.comment === undefined);
  }

  const thumb = (value: Feedback["rating"]) => (
    <IconButton
      icon={value === "up" ? ThumbsUp : ThumbsDown}
      label={value === "up" ? strings.goodAnswer : strings.badAnswer}
      aria-pressed={rating === value}
      onClick={() => act(() => rate(rating === value ? null : { rating: value }))}
    />
  );
  return (
    <>
      <div class="actions">
        {text && <CopyButton text={text} />}
        {text && thumb("up")}
        {text && thumb("down")}
        {regenerable && (
          <IconButton
            icon={RefreshCw}
            label={strings.regenerate}
            onClick={() => act(() => store.regenerate(lastId))}
          />
        )}
        {text && open && (
          <IconButton
            icon={GitBranch}
            label={strings.fork}
            onClick={() => act(async () => open((await client.fork(store.id, lastId)).id))}
          />
        )}
        {run?.usage && <Tokens usage={run.usage} />}
      </div>
      {commenting && (
        <Comment
          onSubmit={(comment) => act(() => rate({ rating: "down", comment }))}
          onClose={() => setCommenting(false)}
        />
      )}
    </>
  );
}

function Tokens({ usage }: { usage: NonNullable<Run["usage"]> }) {
  const strings = useStrings();
  return (
    <span
      class="tokens"
      title={fill(strings.tokenDetails, { input: usage.inputTokens, output: usage.outputTokens })}
    >
      {usage.estimated && "≈ "}
      {fill(strings.tokens, { count: usage.totalTokens })}
    </span>
  );
}

function Comment({ onSubmit, onClose }: { onSubmit(comment: string): void; onClose(): void }) {
  const strings = useStrings();
  const [text, setText] = useState("");
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);
  const submit = () => (text.trim() ? onSubmit(text) : onClose());
  return (
    <div class="editor">
      <TextBox
        box={box}
        label={strings.feedbackQuestion}
        placeholder={strings.feedbackQuestion}
        value={text}
        onChange={setText}
        onSubmit={submit}
        onEscape={onClose}
      />
      <div class="buttons">
        <button type="button" class="button" onClick={onClose}>
          {strings.dismiss}
        </button>
        <button type="button" class="button primary" onClick={submit}>
          {strings.submit}
        </button>
      </div>
    </div>
  );
}
