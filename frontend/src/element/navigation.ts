import type { Environment } from "./environment.js";

/** Where the id of the open session is kept, so that it survives a reload. */
export interface Navigation {
  read(): string | undefined;
  write(sessionId: string | undefined, mode: "push" | "replace"): void;
  /** Report changes made by the browser, such as Back. */
  listen?(onChange: () => void): () => void;
}

export function sessionHref(sessionId: string): string {
  return `#chat=${encodeURIComponent(sessionId)}`;
}

/** Undefined when the element is fixed to one session. */
export function navigationFor({
  sidebar,
  sessionId,
  agent,
  host,
  memory,
}: Environment): Navigation | undefined {
  if (sidebar) return inFragment(sessionId);
  if (sessionId) return undefined;
  // An embedded chat leaves the host's address alone.
  const key = `open:${agent ?? ""}:${host.id}:${location.pathname}`;
  return { read: () => memory.get(key), write: (id) => memory.set(key, id) };
}

/** The fragment, unlike the query, means nothing to the host's view. */
function inFragment(initial?: string): Navigation {
  const linked = () => new URLSearchParams(location.hash.slice(1)).get("chat");
  return {
    read: () => (linked() ?? initial) || undefined,
    write(sessionId, mode) {
      const url = new URL(location.href);
      url.hash = sessionId || initial ? sessionHref(sessionId ?? "") : "";
      if (url.href !== location.href) history[`${mode}State`](history.state, "", url);
    },
    listen(onChange) {
      // Any other fragment is one of the host's own anchors.
      const listener = () => (linked() !== null || !location.hash) && onChange();
      addEventListener("popstate", listener);
      return () => removeEventListener("popstate", listener);
    },
  };
}
