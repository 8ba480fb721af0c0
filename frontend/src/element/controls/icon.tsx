import { type IconNode, LoaderCircle } from "lucide";
import { type ButtonHTMLAttributes, h } from "preact";

export function Icon({ icon, class: name = "" }: { icon: IconNode; class?: string }) {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 24 24" aria-hidden="true">
      {icon.map(([tag, attributes]) => h(tag, attributes))}
    </svg>
  );
}

export function Spinner() {
  return <Icon icon={LoaderCircle} class="spinner" />;
}

type Props = { icon: IconNode; label: string; class?: string } & Omit<ButtonHTMLAttributes, "icon" | "class">;

export function IconButton({ icon, label, class: name = "", ...attributes }: Props) {
  return (
    <button type="button" class={`icon-button ${name}`} aria-label={label} title={label} {...attributes}>
      <Icon icon={icon} />
    </button>
  );
}
