/** An async iterator that is fed from outside. Its `return()` also ends a pending `next()`. */
export class Queue<T> implements AsyncIterableIterator<T> {
  private readonly items: T[] = [];
  private readonly waiting: (() => void)[] = [];
  private ended = false;
  private error?: Error;

  constructor(private readonly onEnd: () => void) {}

  push(item: T): void {
    if (this.ended) return;
    this.items.push(item);
    this.wake();
  }

  /** What has been pushed is still delivered; then the iterator ends, or throws `error`. */
  end(error?: Error): void {
    if (this.ended) return;
    this.ended = true;
    this.error = error;
    this.onEnd();
    this.wake();
  }

  async next(): Promise<IteratorResult<T>> {
    while (this.items.length === 0 && !this.ended) {
      await new Promise<void>((resolve) => this.waiting.push(resolve));
    }
    if (this.items.length > 0) return { done: false, value: this.items.shift() as T };
    if (this.error) throw this.error;
    return { done: true, value: undefined };
  }

  async return(): Promise<IteratorResult<T>> {
    this.items.length = 0;
    this.end();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
