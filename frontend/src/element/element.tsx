import { render } from "preact";
import { ChatClient, type ClientOptions } from "../client/client.js";
import type { ClientTool } from "../client/client-tools.js";
import { cookie } from "../client/http.js";
import { newId } from "../client/ids.js";
import { Memory } from "../client/memory.js";
import type { Metadata } from "../client/types.js";
import { App } from "./app.js";
import { type Environment, EnvironmentContext, type Renderer } from "./environment.js";
import { type Strings, stringsFor } from "./strings/index.js";
import styles from "./styles/index.css";

const SCRIPT_URL = (document.currentScript as HTMLScriptElement | null)?.src || location.href;
/** A change to one of these starts the chat afresh. */
const IDENTITY = ["url", "socket", "agent", "session", "sidebar", "user"];
const PROPERTIES = ["headers", "renderers", "tools", "strings", "context"] as const;

/** `<chatkit-chat>`: turns its attributes and properties into the app's environment. */
export class ChatElement extends HTMLElement {
  static observedAttributes = [...IDENTITY, "lang", "greeting", "suggestions"];

  declare headers?: ClientOptions["headers"];
  declare renderers?: Record<string, Renderer>;
  declare tools?: ClientTool[];
  declare strings?: Partial<Strings>;
  /** Takes the place of the `context` attribute. */
  declare context?: Metadata;

  readonly #root = this.attachShadow({ mode: "open" });
  #instance?: { key: string; client: ChatClient };
  #scheduled = false;

  constructor() {
    super();
    // A constructed sheet needs no `style-src` in the host's Content-Security-Policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    this.#root.adoptedStyleSheets = [sheet];
    for (const name of PROPERTIES) this.#observe(name);
  }

  get client(): ChatClient {
    return this.#getInstance().client;
  }

  connectedCallback(): void {
    this.#schedule();
  }

  disconnectedCallback(): void {
    this.#schedule();
  }

  attributeChangedCallback(name: string, before: string | null, now: string | null): void {
    if (IDENTITY.includes(name) && before !== now) this.#instance = undefined;
    this.#schedule();
  }

  /** Defined on the instance, so that a value which the host set before this script ran is kept. */
  #observe(name: (typeof PROPERTIES)[number]): void {
    let value: unknown = this[name];
    Object.defineProperty(this, name, {
      get: () => value,
      set: (next) => {
        value = next;
        if (name === "headers") this.#instance = undefined;
        this.#schedule();
      },
    });
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    queueMicrotask(() => {
      this.#scheduled = false;
      if (!this.isConnected) return render(null, this.#root);
      render(
        <EnvironmentContext.Provider value={this.#environment()}>
          <App key={this.#getInstance().key} />
        </EnvironmentContext.Provider>,
        this.#root,
      );
    });
  }

  #getInstance() {
    const socket = this.#read("socket");
    const csrfToken = this.#read("csrf-token");
    const csrfCookie = this.#read("csrf-cookie") ?? (csrfToken ? undefined : "csrftoken");
    this.#instance ??= {
      key: newId(),
      client: new ChatClient({
        url: this.#read("url"),
        socket: socket === "false" ? false : socket,
        headers: this.headers,
        // The cookie comes first: signing in again in another tab changes it, and not this page's token.
        csrfToken: () => (csrfCookie && cookie(csrfCookie)) ?? csrfToken,
        csrfHeader: this.#read("csrf-header"),
      }),
    };
    return this.#instance;
  }

  #environment(): Environment {
    const strings = { ...stringsFor(this.closest("[lang]")?.getAttribute("lang")), ...this.strings };
    const prefix = `chatkit:${this.#read("user") ?? ""}:`;
    return {
      host: this,
      client: this.client,
      memory: new Memory("localStorage", prefix),
      tabMemory: new Memory("sessionStorage", prefix),
      agent: this.#read("agent"),
      sessionId: this.#read("session"),
      sidebar: this.#read("sidebar") !== "false",
      strings: { ...strings, greeting: this.#read("greeting") ?? strings.greeting },
      suggestions: JSON.parse(this.#read("suggestions") ?? "[]"),
      renderers: this.renderers ?? {},
      highlighterUrl: new URL(this.#read("highlighter") ?? "highlighter.js", SCRIPT_URL).href,
      getTools: () => this.tools ?? [],
      getContext: () => this.context ?? JSON.parse(this.#read("context") ?? "null") ?? undefined,
    };
  }

  #read(attribute: string): string | undefined {
    return this.getAttribute(attribute) || undefined;
  }
}
