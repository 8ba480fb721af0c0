import { ChatError } from "./errors.js";

/** Join the segments of a path under `sessions/`, each one escaped. */
export function sessionPath(...segments: string[]): string {
  // No id is empty or only dots, and no escaping keeps a URL from resolving those to another path.
  if (segments.some((segment) => /^\.*$/.test(segment))) {
    throw new ChatError({ code: "not_found", message: "That is not an id." });
  }
  return ["sessions", ...segments].map(encodeURIComponent).join("/");
}
