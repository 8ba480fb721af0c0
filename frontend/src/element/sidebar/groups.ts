import type { SessionInfo } from "../../client/types.js";

type Heading = "pinned" | "today" | "yesterday" | "lastWeek" | "earlier";

/** Split a list, which is in order already, under its headings. */
export function groupSessions(
  sessions: readonly SessionInfo[],
  now = new Date(),
): [Heading, SessionInfo[]][] {
  const midnight = (daysAgo: number) => +new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo);
  function headingOf({ pinned, updatedAt }: SessionInfo): Heading {
    if (pinned) return "pinned";
    if (updatedAt >= midnight(0)) return "today";
    if (updatedAt >= midnight(1)) return "yesterday";
    return updatedAt >= midnight(7) ? "lastWeek" : "earlier";
  }
  return [...Map.groupBy(sessions, headingOf)];
}
