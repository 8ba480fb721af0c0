import { Braces } from "lucide";
import { useLayoutEffect, useState } from "preact/hooks";
import { newId } from "../../client/ids.js";
import type { DataPart } from "../../client/types.js";
import { useChat } from "../chat.js";
import { Disclosure } from "../controls/disclosure.js";
import { Icon } from "../controls/icon.js";
import { useEnvironment } from "../environment.js";
import { useWholePart } from "../hooks.js";
import { Value } from "./value.js";

/** A `data` part, as the host's renderer draws it, or else as its fields. */
export function DataCard({ part }: { part: DataPart }) {
  const { renderers, host } = useEnvironment();
  const { store, draft, report } = useChat();
  const renderer = Object.hasOwn(renderers, part.kind) ? renderers[part.kind] : undefined;
  const whole = useWholePart(part, renderer !== undefined, report);
  const partial = part.truncated !== undefined && whole === part;
  const [slot] = useState(newId);
  const [broken, setBroken] = useState<DataPart>();

  useLayoutEffect(() => {
    if (!renderer || partial) return;
    // The card is a child of the host element, shown here through a slot, so the host's CSS styles it.
    const card = Object.assign(document.createElement("div"), { slot });
    try {
      card.append(
        renderer(whole.data, { part: whole, send: (text) => void draft.sendAside(text, store) }) ?? "",
      );
    } catch (error) {
      reportError(error);
      return setBroken(whole);
    }
    host.append(card);
    return () => card.remove();
  }, [renderer, partial, whole, slot, host, draft, store]);

  if (renderer && broken !== whole) return <slot name={slot} class="card" />;
  return (
    <Disclosure summary={[<Icon key="icon" icon={Braces} />, part.kind]}>
      <Value value={whole.data} />
    </Disclosure>
  );
}
