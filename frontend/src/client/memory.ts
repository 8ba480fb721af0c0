/** JSON values in Web Storage, or in this object alone where storage is absent, blocked or full. */
export class Memory {
  private readonly unsaved = new Map<string, unknown>();

  constructor(
    private readonly storage: "localStorage" | "sessionStorage",
    private readonly prefix: string,
  ) {}

  get<T>(key: string): T | undefined {
    if (this.unsaved.has(key)) return this.unsaved.get(key) as T;
    try {
      return JSON.parse(globalThis[this.storage].getItem(this.prefix + key) ?? "null") ?? undefined;
    } catch {
      return undefined;
    }
  }

  /** Undefined removes the key. */
  set(key: string, value: unknown): void {
    try {
      if (value === undefined) globalThis[this.storage].removeItem(this.prefix + key);
      else globalThis[this.storage].setItem(this.prefix + key, JSON.stringify(value));
      this.unsaved.delete(key);
    } catch {
      this.unsaved.set(key, value);
    }
  }
}
