import type { ChatClient } from "../../client/client.js";
import { type ChatError, toChatError } from "../../client/errors.js";
import { newId } from "../../client/ids.js";
import type { Memory } from "../../client/memory.js";
import type { SessionState } from "../../client/session-state.js";
import type { SessionStore } from "../../client/session-store.js";
import { Store } from "../../client/store.js";
import type { Attachment, Input } from "../../client/types.js";

export interface Upload {
  id: string;
  name: string;
  /** From 0 to 1. */
  progress: number;
  cancel(): void;
}

interface Content {
  text: string;
  attachments: readonly Attachment[];
}

/** What failed, if it was sending this draft or uploading a file. */
interface Failed {
  unsent?: boolean;
  fileName?: string;
}

export interface DraftState extends Content {
  uploads: readonly Upload[];
  /** The last thing that went wrong. */
  problem?: Failed & { error: ChatError; at: number };
}

/** A draft on its way. Until the server accepts it, it is still saved. */
interface Attempt extends Content {
  runId: string;
  messageId: string;
}

interface Saved extends Content {
  attempts: Attempt[];
  failed?: Attempt;
}

interface Services {
  client: ChatClient;
  memory: Memory;
  /** This tab's own copy, which wins after a reload: another tab may have used the same session since. */
  tabMemory: Memory;
  agent?: string;
}

const BLANK: Content = { text: "", attachments: [] };

/** What is being written in one session. It is saved at every change, and comes back if sending fails. */
export class DraftStore extends Store<DraftState> {
  private readonly attempts = new Set<Attempt>();
  /** An attempt whose fate may be unknown. The same content goes with its ids again, so it cannot double. */
  private failed?: Attempt;
  private lastUpload?: Promise<unknown>;

  constructor(
    private readonly services: Services,
    private key: string,
  ) {
    const saved: Partial<Saved> = services.tabMemory.get(key) ?? services.memory.get(key) ?? {};
    const { attempts = [], failed, ...content } = saved;
    super({ ...BLANK, ...content, uploads: [] });
    this.failed = failed;
    for (const attempt of attempts.toReversed()) this.restore(attempt);
  }

  get sendable(): boolean {
    const { text, attachments, uploads } = this.state;
    return uploads.length === 0 && (text.trim() !== "" || attachments.length > 0);
  }

  write(text: string): void {
    this.set({ text });
  }

  attach(files: Iterable<File>): void {
    for (const file of files)
      this.lastUpload = Promise.all([this.lastUpload, this.upload(file, this.lastUpload)]);
  }

  detach(attachmentId: string): void {
    this.set({ attachments: this.state.attachments.filter(({ id }) => id !== attachmentId) });
  }

  async submit(store: SessionStore, how: "send" | "steer"): Promise<void> {
    if (!this.sendable) return;
    const { text, attachments } = this.state;
    const attempt = this.unchangedFailure() ?? { text, attachments, runId: newId(), messageId: newId() };
    this.failed = undefined;
    await this.deliver(attempt, store, how, BLANK);
  }

  /** Send a text, such as a suggestion, and leave the draft as it is. */
  sendAside(text: string, store: SessionStore): Promise<void> {
    return this.deliver({ text, attachments: [], runId: newId(), messageId: newId() }, store, "send", {});
  }

  /** Put content back in front of whatever has been written since. */
  prepend({ text, attachments }: Content): void {
    const others = this.state.attachments.filter(({ id }) => !attachments.some((file) => file.id === id));
    this.set({
      text: [text, this.state.text].filter(Boolean).join("\n\n"),
      attachments: [...attachments, ...others],
    });
  }

  /** Pass on the draft of a session that is gone. */
  handOver(heir: DraftStore): void {
    heir.prepend(this.state);
    this.set(BLANK);
  }

  /** Clear a draft that came back although the server had it after all. */
  dropIfDelivered({ runs, messages }: SessionState): void {
    const attempt = this.unchangedFailure();
    if (!attempt || !(runs[attempt.runId] || messages.some(({ id }) => id === attempt.messageId))) return;
    this.failed = undefined;
    this.set({ ...BLANK, problem: undefined });
  }

  report(error: unknown, what: Failed = {}): void {
    this.set({ problem: { ...what, error: toChatError(error), at: Date.now() } });
  }

  dismiss(): void {
    this.set({ problem: undefined });
  }

  moveTo(key: string): void {
    this.store(undefined);
    this.key = key;
    this.save();
  }

  protected override set(changes: Partial<DraftState>): void {
    super.set(changes);
    // Not on other changes, or an idle tab would overwrite what is being written in another.
    if ("text" in changes || "attachments" in changes) this.save();
  }

  private save(): void {
    const { text, attachments } = this.state;
    const saved: Saved = { text, attachments, attempts: [...this.attempts], failed: this.unchangedFailure() };
    const blank = !text && attachments.length + this.attempts.size === 0;
    this.store(blank ? undefined : saved);
  }

  private store(saved: Saved | undefined): void {
    this.services.memory.set(this.key, saved);
    this.services.tabMemory.set(this.key, saved);
  }

  private async deliver(
    attempt: Attempt,
    store: SessionStore,
    how: "send" | "steer",
    left: Partial<Content>,
  ) {
    this.attempts.add(attempt);
    this.set({ ...left, problem: undefined });
    this.save();
    try {
      await store[how](toInput(attempt), attempt);
    } catch (error) {
      this.restore(attempt);
      this.report(error, { unsent: true });
    }
    this.attempts.delete(attempt);
    this.save();
  }

  private restore(attempt: Attempt): void {
    this.failed = attempt;
    this.prepend(attempt);
  }

  private unchangedFailure(): Attempt | undefined {
    const ids = ({ attachments }: Content) => attachments.map(({ id }) => id).join();
    const { failed, state } = this;
    return failed?.text === state.text && ids(failed) === ids(state) ? failed : undefined;
  }

  private async upload(file: File, earlier?: Promise<unknown>): Promise<void> {
    const id = newId();
    const cancelled = new AbortController();
    const remove = () => this.set({ uploads: this.state.uploads.filter((other) => other.id !== id) });
    cancelled.signal.addEventListener("abort", remove);
    const upload = { id, name: file.name, progress: 0, cancel: () => cancelled.abort() };
    const onProgress = (progress: number) =>
      this.set({
        uploads: this.state.uploads.map((other) => (other.id === id ? { ...upload, progress } : other)),
      });
    this.set({ uploads: [...this.state.uploads, upload] });
    try {
      const attachment = await this.services.client.upload(file, { signal: cancelled.signal, onProgress });
      await earlier; // Files keep the order in which they were given, as in "compare the first with the second".
      if (!cancelled.signal.aborted) this.set({ attachments: [...this.state.attachments, attachment] });
    } catch (error) {
      if (!cancelled.signal.aborted) this.report(error, { fileName: file.name });
    }
    remove();
  }
}

/** The drafts of one element. Each outlives its view, so uploads and sends go on in the background. */
export class Drafts {
  private readonly stores = new Map<string, DraftStore>();

  constructor(private readonly services: Services) {}

  /** With no id, the draft of the next new session. */
  of(sessionId?: string): DraftStore {
    const key = this.keyOf(sessionId);
    const store = this.stores.get(key) ?? new DraftStore(this.services, key);
    this.stores.set(key, store);
    return store;
  }

  /** The new session now exists, and takes its draft along. */
  adopt(sessionId: string): void {
    const store = this.of();
    this.stores.delete(this.keyOf());
    this.stores.set(this.keyOf(sessionId), store);
    store.moveTo(this.keyOf(sessionId));
  }

  private keyOf(sessionId?: string): string {
    return sessionId ? `draft:${sessionId}` : `new-draft:${this.services.agent ?? ""}`;
  }
}

function toInput({ text, attachments }: Content): Input {
  const files = attachments.map(({ id }) => ({ type: "attachment", attachmentId: id }));
  const content = text.trim() ? [...files, { type: "text", text }] : files;
  return files.length > 0 ? { content, attachments: attachments.map(({ id }) => ({ id })) } : { content };
}
