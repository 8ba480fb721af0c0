import { X } from "lucide";
import { useChat } from "../chat.js";
import { FileChip, Thumbnail } from "../controls/file.js";
import { IconButton } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { fill } from "../strings/index.js";
import type { DraftState } from "./draft-store.js";

export function DraftFiles({ attachments, uploads }: Pick<DraftState, "attachments" | "uploads">) {
  const strings = useStrings();
  const { draft } = useChat();
  if (attachments.length + uploads.length === 0) return null;
  const remove = (name: string, onClick: () => void) => (
    <IconButton icon={X} label={fill(strings.remove, { name })} onClick={onClick} />
  );
  return (
    <ul class="files">
      {attachments.map(({ id, name, size, mediaType }) => (
        <li key={id} class="file">
          <FileChip
            name={name}
            size={size}
            picture={mediaType.startsWith("image/") && <Thumbnail id={id} alt="" />}
          />
          {remove(name, () => draft.detach(id))}
        </li>
      ))}
      {uploads.map(({ id, name, progress, cancel }) => (
        <li key={id} class="file">
          <FileChip name={name}>
            <progress value={progress} aria-label={fill(strings.uploading, { name })} />
          </FileChip>
          {remove(name, cancel)}
        </li>
      ))}
    </ul>
  );
}
