/** An immutable state with listeners, in the shape that `useSyncExternalStore` takes. */
export class Store<State> {
  private readonly listeners = new Set<() => void>();
  private active?: AbortController;

  constructor(protected state: State) {}

  readonly getSnapshot = (): State => this.state;

  /** The store is connected for as long as it has a listener. */
  readonly subscribe = (listener: () => void): (() => void) => {
    const entry = () => listener();
    this.listeners.add(entry);
    if (!this.active) this.restart();
    return () => {
      this.listeners.delete(entry);
      // Deferred, because a view that renders again leaves and comes back in one go.
      queueMicrotask(() => {
        if (this.listeners.size === 0) this.restart();
      });
    };
  };

  /** Keep the state current until `signal` aborts. */
  protected async connect(_signal: AbortSignal): Promise<void> {}

  protected restart(): void {
    this.active?.abort();
    this.active = this.listeners.size > 0 ? new AbortController() : undefined;
    if (this.active) void this.connect(this.active.signal);
  }

  protected set(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    for (const listener of [...this.listeners]) listener();
  }
}
