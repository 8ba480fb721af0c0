import { Ellipsis, type IconNode } from "lucide";
import { useId, useRef } from "preact/hooks";
import { Icon, IconButton } from "./icon.js";

export interface MenuItem {
  icon: IconNode;
  label: string;
  danger?: boolean;
  onSelect(): void;
}

const GAP_PX = 4;

/** A popover, so the browser puts it on top and closes it on a click outside. */
export function Menu({ label, items }: { label: string; items: MenuItem[] }) {
  const id = useId();
  const ref = useRef<HTMLDivElement>(null);
  const opener = useRef<HTMLElement>(null);

  function toggle(event: MouseEvent) {
    event.preventDefault();
    const menu = ref.current;
    if (!menu?.togglePopover()) return;
    opener.current = event.currentTarget as HTMLElement;
    const button = opener.current.getBoundingClientRect();
    const fitsBelow = button.bottom + GAP_PX + menu.offsetHeight < innerHeight;
    menu.style.top = `${fitsBelow ? button.bottom + GAP_PX : button.top - GAP_PX - menu.offsetHeight}px`;
    menu.style.left = `${Math.min(button.left, innerWidth - menu.offsetWidth - GAP_PX)}px`;
    menu.querySelector("button")?.focus();
  }

  function close() {
    ref.current?.hidePopover();
    // Chromium does not give the focus back by itself inside a shadow root.
    opener.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Tab" || event.key === "Escape") close();
    if (event.key === "Escape") event.stopPropagation();
    const buttons = [...(ref.current?.querySelectorAll("button") ?? [])];
    const index = buttons.indexOf(event.target as HTMLButtonElement);
    const next = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: -1 }[event.key];
    if (next === undefined) return;
    event.preventDefault();
    buttons.at(next % buttons.length)?.focus();
  }

  return (
    <>
      <IconButton icon={Ellipsis} label={label} aria-haspopup="menu" popovertarget={id} onClick={toggle} />
      <div ref={ref} id={id} class="menu" popover="auto" role="menu" aria-label={label} onKeyDown={onKeyDown}>
        {items.map((item) => (
          <button
            key={item.label}
            type="button"
            role="menuitem"
            class={item.danger ? "item danger" : "item"}
            onClick={() => {
              close();
              item.onSelect();
            }}
          >
            <Icon icon={item.icon} />
            {item.label}
          </button>
        ))}
      </div>
    </>
  );
}
