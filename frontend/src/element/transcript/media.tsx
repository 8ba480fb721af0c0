import type { MediaPart } from "../../client/types.js";
import { useChat } from "../chat.js";
import { FileChip, saveFile, Thumbnail } from "../controls/file.js";
import { useEnvironment } from "../environment.js";

/** An attachment in the transcript. A click downloads it. */
export function Media({ part: { attachmentId, mediaType, name = "", size } }: { part: MediaPart }) {
  const { client } = useEnvironment();
  const { report } = useChat();
  const isImage = mediaType.startsWith("image/");
  return (
    <button
      type="button"
      class={isImage ? "picture" : "file"}
      title={name}
      onClick={() => client.download(attachmentId).then((blob) => saveFile(blob, name), report)}
    >
      {isImage ? <Thumbnail id={attachmentId} alt={name} /> : <FileChip name={name} size={size} />}
    </button>
  );
}
