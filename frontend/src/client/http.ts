import { ChatError, networkError, responseError } from "./errors.js";
import { backoff, pause } from "./wait.js";

type Provided<T> = T | (() => T | undefined | Promise<T | undefined>);

export interface HttpOptions {
  /** Where the host included `chatkit_django.urls`. The default is "/api/chat/". */
  url?: string;
  /** Django's CSRF token. The default is the `csrftoken` cookie. */
  csrfToken?: Provided<string>;
  /** The header that Django's `CSRF_HEADER_NAME` names. The default is "X-CSRFToken". */
  csrfHeader?: string;
  /** Headers for every request, such as `Authorization`. A function is asked each time. */
  headers?: Provided<Record<string, string>>;
  /** "include" sends cookies to another origin. */
  credentials?: RequestCredentials;
  fetch?: typeof fetch;
}

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  accept?: string;
  signal?: AbortSignal;
  /** False for a request that must not be sent twice, or whose caller does the retrying. */
  retry?: boolean;
}

export interface UploadOptions {
  signal?: AbortSignal;
  /** Called with the share that has been sent, from 0 to 1. Browsers only. */
  onProgress?: (share: number) => void;
}

const RETRIES = 3;
const TIMEOUT_MS = 30_000;

export class Http {
  readonly base: URL;

  constructor(private readonly options: HttpOptions) {
    this.base = new URL((options.url ?? "/api/chat/").replace(/\/?$/, "/"), globalThis.location?.href);
  }

  /** Make a request and parse its answer, trying again through a short outage. */
  async json<T>(method: string, path: string, options: RequestOptions = {}): Promise<T> {
    for (let failures = 0; ; failures++) {
      const timeout = AbortSignal.timeout(TIMEOUT_MS);
      const signal = options.signal ? AbortSignal.any([options.signal, timeout]) : timeout;
      try {
        return await parse<T>(await this.request(method, path, { ...options, signal }));
      } catch (error) {
        options.signal?.throwIfAborted();
        const passing = error instanceof ChatError && error.passing;
        if (!passing || options.retry === false || failures === RETRIES) throw error;
        await pause(backoff(failures), options.signal);
      }
    }
  }

  async request(method: string, path: string, options: RequestOptions = {}): Promise<Response> {
    const { body, signal, accept = "application/json" } = options;
    const url = new URL(path, this.base);
    for (const [name, value] of Object.entries(options.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = await this.headers(method);
    headers.set("Accept", accept);
    const isJson = body !== undefined && !(body instanceof FormData);
    if (isJson) headers.set("Content-Type", "application/json");
    const response = await (this.options.fetch ?? fetch)(url, {
      method,
      headers,
      signal,
      body: isJson ? JSON.stringify(body) : body,
      credentials: this.options.credentials,
    }).catch((cause) => {
      throw networkError(cause);
    });
    if (!response.ok) throw await responseError(response);
    return response;
  }

  /** Post a form. Only XMLHttpRequest reports an upload's progress. */
  async upload<T>(path: string, body: FormData, { signal, onProgress }: UploadOptions): Promise<T> {
    if (!onProgress) return parse(await this.request("POST", path, { body, signal }));
    const request = new XMLHttpRequest();
    request.open("POST", new URL(path, this.base));
    request.withCredentials = this.options.credentials === "include";
    for (const [name, value] of await this.headers("POST")) request.setRequestHeader(name, value);
    signal?.throwIfAborted();
    await new Promise((resolve, reject) => {
      request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / total);
      request.onload = resolve;
      request.onerror = () => reject(networkError());
      request.onabort = () => reject(signal?.reason);
      signal?.addEventListener("abort", () => request.abort());
      request.send(body);
    });
    const response = new Response(request.responseText, {
      status: request.status,
      headers: { "Retry-After": request.getResponseHeader("Retry-After") ?? "" },
    });
    if (!response.ok) throw await responseError(response);
    return parse(response);
  }

  private async headers(method: string): Promise<Headers> {
    const headers = new Headers(await provide(this.options.headers));
    const token = method !== "GET" && (await provide(this.options.csrfToken ?? (() => cookie("csrftoken"))));
    if (token) headers.set(this.options.csrfHeader ?? "X-CSRFToken", token);
    return headers;
  }
}

export function cookie(name: string): string | undefined {
  const entries = globalThis.document?.cookie.split("; ");
  return entries?.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1);
}

async function provide<T extends string | Record<string, string>>(value?: Provided<T>) {
  return typeof value === "function" ? value() : value;
}

async function parse<T>(response: Response): Promise<T> {
  if (response.status === 204) return undefined as T;
  return response.json().catch((cause) => {
    if (cause?.name !== "SyntaxError") throw networkError(cause);
    // A login page reached through a redirect looks like a success until here.
    throw new ChatError({ code: "bad_response", message: "The server did not answer with JSON." }, { cause });
  });
}
