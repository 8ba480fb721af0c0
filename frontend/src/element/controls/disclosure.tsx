import { ChevronRight } from "lucide";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Icon } from "./icon.js";

/** A line that opens. What is inside is rendered only while it is open. */
export function Disclosure({
  summary,
  children,
}: {
  summary: ComponentChildren;
  children: ComponentChildren;
}) {
  const [open, setOpen] = useState(false);
  return (
    <details class="disclosure" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary class="step">
        {summary}
        <Icon icon={ChevronRight} class="chevron" />
      </summary>
      {open && <div class="disclosure-body">{children}</div>}
    </details>
  );
}
