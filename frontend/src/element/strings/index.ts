import type { ChatError } from "../../client/errors.js";
import { en, type Strings } from "./en.js";
import { zhHans } from "./zh-hans.js";

export type { Strings };

const ERRORS: Record<string, keyof Strings> = {
  network: "errorNetwork",
  unavailable: "errorNetwork",
  not_authenticated: "errorSignedOut",
  rate_limited: "errorRateLimited",
  quota_exceeded: "errorQuota",
  run_active: "errorRunActive",
};

export function stringsFor(language?: string | null): Strings {
  return /^zh\b/i.test(language ?? "") ? zhHans : en;
}

export function fill(text: string, values: Record<string, string | number>): string {
  return text.replace(/\{(\w+)\}/g, (blank, name) => values[name]?.toLocaleString() ?? blank);
}

/** Our own words where the code says it all; otherwise the server's, which name the cause. */
export function describeError(error: ChatError, strings: Strings): string {
  const name = error.status === 401 ? "errorSignedOut" : ERRORS[error.code];
  return name ? strings[name] : error.message;
}
