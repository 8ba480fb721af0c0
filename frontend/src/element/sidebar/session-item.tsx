import { Archive, ArchiveRestore, Download, Pencil, Pin, PinOff, Trash2 } from "lucide";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { SessionChanges } from "../../client/client.js";
import type { SessionListStore } from "../../client/session-list-store.js";
import type { SessionInfo } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Confirm } from "../controls/confirm.js";
import { saveFile } from "../controls/file.js";
import { Menu, type MenuItem } from "../controls/menu.js";
import { useEnvironment, useStrings } from "../environment.js";
import { isComposing } from "../keys.js";
import { sessionHref } from "../navigation.js";
import { fill } from "../strings/index.js";

const MARKS = { running: "inProgress", completed: "unread", error: "unreadError" } as const;

interface Props {
  session: SessionInfo;
  list: SessionListStore;
  onPickCurrent?(): void;
}

export function SessionItem({ session, list, onPickCurrent }: Props) {
  const { strings, client } = useEnvironment();
  const { store, open, report } = useChat();
  const [mode, setMode] = useState<"renaming" | "deleting">();
  const link = useRef<HTMLAnchorElement>(null);
  const { id, pinned, archived, status } = session;
  const title = session.title || strings.untitled;
  const current = store.id === id;
  const update = (changes: SessionChanges) => list.update(id, changes).catch(report);

  const items: MenuItem[] = [
    { icon: Pencil, label: strings.rename, onSelect: () => setMode("renaming") },
    {
      icon: pinned ? PinOff : Pin,
      label: pinned ? strings.unpin : strings.pin,
      onSelect: () => update({ pinned: !pinned }),
    },
    {
      icon: archived ? ArchiveRestore : Archive,
      label: archived ? strings.unarchive : strings.archive,
      onSelect: () => update({ archived: !archived }),
    },
    {
      icon: Download,
      label: strings.export,
      onSelect: () => client.export(id, "markdown").then((blob) => saveFile(blob, `${title}.md`), report),
    },
    { icon: Trash2, label: strings.delete, danger: true, onSelect: () => setMode("deleting") },
  ];

  function onClick(event: MouseEvent) {
    if (event.metaKey || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    if (current) onPickCurrent?.();
    else open?.(id);
  }

  function onRenamed(text: string | undefined, refocus: boolean) {
    setMode(undefined);
    if (text && text !== session.title) void update({ title: text });
    if (refocus) requestAnimationFrame(() => link.current?.focus());
  }

  function onAnswered(confirmed: boolean) {
    setMode(undefined);
    if (confirmed) list.delete(id).then(() => current && open?.(), report);
  }

  if (mode === "renaming") return <Renamer title={session.title ?? ""} onDone={onRenamed} />;
  return (
    <li class={current ? "session current" : "session"}>
      <a ref={link} href={sessionHref(id)} aria-current={current ? "page" : undefined} onClick={onClick}>
        <span class="session-title" dir="auto">
          {title}
        </span>
        {status !== "idle" && !current && (
          <span
            class={`mark ${status}`}
            role="img"
            aria-label={strings[MARKS[status]]}
            title={strings[MARKS[status]]}
          />
        )}
      </a>
      <Menu label={fill(strings.options, { title })} items={items} />
      {mode === "deleting" && (
        <Confirm
          question={strings.deleteQuestion}
          warning={fill(strings.deleteWarning, { title })}
          action={strings.delete}
          onClose={onAnswered}
        />
      )}
    </li>
  );
}

/** Enter or leaving the field saves; Escape does not. */
function Renamer({
  title,
  onDone,
}: {
  title: string;
  onDone(text: string | undefined, refocus: boolean): void;
}) {
  const field = useRef<HTMLInputElement>(null);
  const done = useRef(false);
  useLayoutEffect(() => {
    field.current?.focus();
    field.current?.select();
  }, []);

  function finish(save: boolean, refocus: boolean) {
    if (!done.current) onDone(save ? field.current?.value.trim() : undefined, refocus);
    done.current = true;
  }

  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation();
    if (!isComposing(event) && ["Enter", "Escape"].includes(event.key)) finish(event.key === "Enter", true);
  }

  return (
    <li class="session">
      <input
        ref={field}
        class="field"
        aria-label={useStrings().title}
        defaultValue={title}
        onKeyDown={onKeyDown}
        onBlur={() => finish(true, false)}
      />
    </li>
  );
}
