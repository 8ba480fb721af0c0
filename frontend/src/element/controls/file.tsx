import { FileText, Image } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useEnvironment } from "../environment.js";
import { Icon } from "./icon.js";

interface ChipProps {
  name: string;
  size?: number;
  picture?: ComponentChildren;
  children?: ComponentChildren;
}

export function FileChip({ name, size, picture, children }: ChipProps) {
  return (
    <>
      <span class="file-picture">{picture || <Icon icon={FileText} />}</span>
      <span class="file-text">
        <span class="file-name">{name}</span>
        {size !== undefined && <span class="file-size">{formatSize(size)}</span>}
        {children}
      </span>
    </>
  );
}

/** An uploaded image, through a signed link: `<img>` cannot send a token. */
export function Thumbnail({ id, alt }: { id: string; alt: string }) {
  const { client } = useEnvironment();
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    client.attachmentLink(id).then(setUrl, () => setUrl(undefined));
  }, [client, id]);
  return url ? <img src={url} alt={alt} onError={() => setUrl(undefined)} /> : <Icon icon={Image} />;
}

export function saveFile(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
