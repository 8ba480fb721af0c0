import { CornerDownRight, Pencil } from "lucide";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ContentItem, Input, Message } from "../../client/types.js";
import { useChat } from "../chat.js";
import { CopyButton } from "../controls/copy-button.js";
import { Icon, IconButton } from "../controls/icon.js";
import { TextBox } from "../controls/text-box.js";
import { useEnvironment, useStrings } from "../environment.js";
import { useAction } from "../hooks.js";
import { memo } from "../memo.js";
import { DataCard } from "./data-card.js";
import { Media } from "./media.js";
import { messageText, type ShownMessage } from "./rows.js";

export const Question = memo(({ message }: { message: ShownMessage }) => {
  const strings = useStrings();
  const [editing, setEditing] = useState<boolean>();
  const ref = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    if (editing === false) ref.current?.querySelector<HTMLElement>(".edit")?.focus();
  }, [editing]);
  const text = messageText(message);
  const steer = message.metadata?.steer === true;
  const media = message.parts.filter((part) => part.type === "media");
  return (
    <article ref={ref} class="row question" aria-label={strings.you} data-message={message.id}>
      {media.length > 0 && (
        <div class="files">
          {media.map((part) => (
            <Media key={part.id} part={part} />
          ))}
        </div>
      )}
      {message.parts.map((part) => part.type === "data" && <DataCard key={part.id} part={part} />)}
      {editing ? (
        <Editor message={message} onClose={() => setEditing(false)} />
      ) : (
        <>
          {text && (
            <div class="bubble" part="question" dir="auto">
              {steer && <Icon icon={CornerDownRight} />}
              {text}
            </div>
          )}
          <div class="actions">
            {text && <CopyButton text={text} />}
            {!message.pending && !steer && message.runId && (
              <IconButton icon={Pencil} label={strings.edit} class="edit" onClick={() => setEditing(true)} />
            )}
          </div>
        </>
      )}
    </article>
  );
});

/** Stays open until the server has accepted the edit, so a refusal loses nothing. */
function Editor({ message, onClose }: { message: Message; onClose(): void }) {
  const { strings, client } = useEnvironment();
  const { store, draft, report } = useChat();
  const [text, setText] = useState(() => messageText(message));
  const [busy, run] = useAction(report);
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    box.current?.focus();
    box.current?.setSelectionRange(box.current.value.length, box.current.value.length);
  }, []);
  const empty = withText(message, text).content.length === 0;
  function save() {
    if (empty) return;
    draft.dismiss();
    void run(async () => {
      const parts = await Promise.all(message.parts.map((part) => client.wholePart(part)));
      await store.edit(message.id, withText({ ...message, parts }, text));
      onClose();
    });
  }
  return (
    <div class="editor">
      <TextBox
        box={box}
        label={strings.editLabel}
        value={text}
        onChange={setText}
        onSubmit={save}
        onEscape={onClose}
      />
      <div class="buttons">
        <span class="hint">{strings.editWarning}</span>
        <button type="button" class="button" onClick={onClose}>
          {strings.cancel}
        </button>
        <button type="button" class="button primary" disabled={busy || empty} onClick={save}>
          {strings.save}
        </button>
      </div>
    </div>
  );
}

/** The input that made a message, with other text. Its files and references stay. */
function withText({ parts, metadata }: Message, text: string): Input {
  const content = parts.flatMap((part): ContentItem[] => {
    if (part.type === "media")
      return [{ type: "attachment", attachmentId: part.attachmentId, placement: part.placement }];
    return part.type === "data" ? [part.data as ContentItem] : [];
  });
  const attachments = parts.flatMap((part) => (part.type === "media" ? [{ id: part.attachmentId }] : []));
  return { content: text.trim() ? [...content, { type: "text", text }] : content, attachments, metadata };
}
