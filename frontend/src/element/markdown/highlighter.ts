/** A bundle of its own, loaded when the first code block is shown. */
import django from "highlight.js/lib/languages/django";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import { common, createLowlight } from "lowlight";

const lowlight = createLowlight({ ...common, django, dockerfile });

export type Span = ReturnType<typeof lowlight.highlight>["children"][number];

export function highlight(code: string, language: string): Span[] | undefined {
  return lowlight.registered(language) ? lowlight.highlight(language, code).children : undefined;
}
