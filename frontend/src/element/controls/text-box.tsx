import type { RefObject } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { isComposing, isTouchOnly } from "../keys.js";

interface Props {
  box: RefObject<HTMLTextAreaElement | null>;
  label: string;
  placeholder?: string;
  value: string;
  onChange(value: string): void;
  onSubmit(): void;
  onEscape?(): void;
  onPaste?(event: ClipboardEvent): void;
}

/** A text area that grows with its text. Enter submits and Shift+Enter breaks the line. */
export function TextBox({ box, label, value, onChange, onSubmit, onEscape, ...attributes }: Props) {
  useLayoutEffect(() => {
    if (!box.current || CSS.supports("field-sizing", "content")) return;
    box.current.style.height = "auto";
    box.current.style.height = `${box.current.scrollHeight}px`;
  }, [box, value]);

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event)) return;
    if (event.key === "Escape") onEscape?.();
    if (event.key !== "Enter" || event.shiftKey || isTouchOnly()) return;
    event.preventDefault();
    onSubmit();
  }

  return (
    <textarea
      ref={box}
      class="text-box"
      rows={1}
      dir="auto"
      aria-label={label}
      value={value}
      onInput={(event) => onChange(event.currentTarget.value)}
      onKeyDown={onKeyDown}
      {...attributes}
    />
  );
}
