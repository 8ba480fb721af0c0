const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 10_000;

/** The delay before a retry. The jitter spreads out the clients that one restart cut off. */
export function backoff(failures: number): number {
  return Math.min(FIRST_DELAY_MS * 2 ** failures, LONGEST_DELAY_MS) * (0.5 + Math.random() / 2);
}

/** Wait for `ms`, or until `signal` aborts, the network comes back or `wake` fires "wake". */
export function pause(ms: number, signal?: AbortSignal, wake?: EventTarget): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const listening = new AbortController();
    const timer = setTimeout(done, ms);
    function done() {
      clearTimeout(timer);
      listening.abort();
      resolve();
    }
    signal?.addEventListener("abort", done, listening);
    wake?.addEventListener("wake", done, listening);
    globalThis.addEventListener?.("online", done, listening);
  });
}
