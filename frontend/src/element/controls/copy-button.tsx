import { Check, Copy } from "lucide";
import { useEffect, useState } from "preact/hooks";
import { useChat } from "../chat.js";
import { useStrings } from "../environment.js";
import { IconButton } from "./icon.js";

export function CopyButton({ text, label }: { text: string; label?: string }) {
  const strings = useStrings();
  const { report } = useChat();
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);
  return (
    <IconButton
      icon={copied ? Check : Copy}
      label={copied ? strings.copied : (label ?? strings.copy)}
      onClick={() => copy(text).then(() => setCopied(true), report)}
    />
  );
}

async function copy(text: string): Promise<void> {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page served over plain HTTP, as on many an intranet, has no clipboard API.
  const write = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", write, { once: true });
  document.execCommand("copy");
}
