/** Within this distance of the end, scrolling down counts as being back at the end. */
const END_PX = 48;

/** Keeps the end of the transcript in view as it grows, unless the reader has scrolled up. */
export class Scroller {
  private following = true;
  private lastTop = 0;
  private held?: { selector: string; top: number };
  private readonly observer = new ResizeObserver(() => this.follow());

  constructor(
    private readonly viewport: HTMLElement,
    content: HTMLElement,
    private readonly onAway: (away: boolean) => void,
  ) {
    this.observer.observe(viewport);
    this.observer.observe(content);
    viewport.addEventListener("scroll", () => this.onScroll());
    // What the reader opens should stay under the pointer, not be scrolled away by its own growth.
    viewport.addEventListener("click", ({ target }) => {
      if ((target as Element).closest("summary")) this.following = false;
    });
  }

  stop(): void {
    this.observer.disconnect();
  }

  toEnd(): void {
    this.following = true;
    this.follow();
  }

  /** Call before messages are added above this one, and `release` after: it will not have moved. */
  hold(messageId: string): void {
    const selector = `[data-message="${CSS.escape(messageId)}"]`;
    const top = this.topOf(selector);
    this.held = top === undefined ? undefined : { selector, top };
  }

  release(): void {
    const top = this.held && this.topOf(this.held.selector);
    if (this.held && top !== undefined) this.scrollTo(this.viewport.scrollTop + top - this.held.top);
    this.held = undefined;
  }

  private follow(): void {
    // The reader may have scrolled since the last scroll event was delivered.
    this.onScroll();
    if (this.following) this.scrollTo(this.viewport.scrollHeight);
    else if (this.distance() <= 1) this.following = true;
    this.onAway(!this.following && this.distance() > END_PX);
  }

  private onScroll(): void {
    const top = this.viewport.scrollTop;
    // When content shrinks the browser scrolls up too, but that leaves us at the very end.
    if (top < this.lastTop && this.distance() > 1) this.following = false;
    if (top > this.lastTop && this.distance() <= END_PX) this.following = true;
    this.lastTop = top;
    this.onAway(!this.following && this.distance() > END_PX);
  }

  private scrollTo(top: number): void {
    this.viewport.scrollTop = top;
    this.lastTop = this.viewport.scrollTop;
  }

  private distance(): number {
    return this.viewport.scrollHeight - this.viewport.scrollTop - this.viewport.clientHeight;
  }

  private topOf(selector: string): number | undefined {
    return this.viewport.querySelector(selector)?.getBoundingClientRect().top;
  }
}
