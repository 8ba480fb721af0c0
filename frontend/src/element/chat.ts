import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { SessionStore } from "../client/session-store.js";
import type { DraftStore } from "./composer/draft-store.js";

/** The open session, as the components inside it see it. Its identity lasts while the session is open. */
export interface Chat {
  store: SessionStore;
  draft: DraftStore;
  /** Show why an action failed. */
  report(error: unknown): void;
  /** Open another session, or a new one. Absent when the element is fixed to one session. */
  open?(sessionId?: string): void;
}

export const ChatContext = createContext(undefined as unknown as Chat);

export function useChat(): Chat {
  return useContext(ChatContext);
}
