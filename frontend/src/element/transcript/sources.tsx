import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { DataPart, Message, Part } from "../../client/types.js";
import { useStrings } from "../environment.js";
import { Link, safeUrl } from "../markdown/link.js";

export interface Source {
  marker: string;
  title: string;
  url?: string;
  snippet?: string;
}

export const SourcesContext = createContext<Source[]>([]);

export function isSource(part: Part): part is DataPart & { data: Source } {
  if (part.type !== "data" || part.kind !== "source") return false;
  const { marker, title } = (part.data ?? {}) as Partial<Source>;
  return typeof marker === "string" && typeof title === "string";
}

export function sourcesOf(messages: Message[]): Source[] {
  return messages.flatMap(({ parts }) => parts.filter(isSource).map(({ data }) => data));
}

/** A marker in the text, such as "[1]". It stays plain text unless the answer has that source. */
export function Citation({ marker }: { marker: string }) {
  const source = useContext(SourcesContext).find((candidate) => candidate.marker === marker);
  if (!source) return <>{marker}</>;
  return (
    <sup class="citation" title={source.title}>
      <Link href={source.url}>{numberOf(source)}</Link>
    </sup>
  );
}

export function Sources({ sources }: { sources: Source[] }) {
  const strings = useStrings();
  if (sources.length === 0) return null;
  return (
    <ol class="sources" aria-label={strings.sources}>
      {sources.map((source) => (
        <li key={source.marker}>
          <span class="citation">{numberOf(source)}</span>
          <span>
            <Link href={source.url}>{source.title}</Link>
            <span class="source-host">{safeUrl(source.url)?.hostname}</span>
            {source.snippet && <span class="source-snippet">{source.snippet}</span>}
          </span>
        </li>
      ))}
    </ol>
  );
}

function numberOf({ marker }: Source): string {
  return marker.slice(1, -1);
}
