import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { ChatClient } from "../client/client.js";
import type { ClientTool } from "../client/client-tools.js";
import type { Memory } from "../client/memory.js";
import type { DataPart, Metadata } from "../client/types.js";
import type { Strings } from "./strings/index.js";

/** Draws a `data` part. A string is shown as text; nothing hides the part. */
export type Renderer = (
  data: unknown,
  tools: { part: DataPart; send(text: string): void },
) => Node | string | null | undefined;

/** What the host page has configured. */
export interface Environment {
  host: HTMLElement;
  client: ChatClient;
  memory: Memory;
  tabMemory: Memory;
  agent?: string;
  sessionId?: string;
  sidebar: boolean;
  strings: Strings;
  suggestions: string[];
  renderers: Record<string, Renderer>;
  highlighterUrl: string;
  getTools(): readonly ClientTool[];
  getContext(): Metadata | undefined;
}

export const EnvironmentContext = createContext(undefined as unknown as Environment);

export function useEnvironment(): Environment {
  return useContext(EnvironmentContext);
}

export function useStrings(): Strings {
  return useEnvironment().strings;
}
