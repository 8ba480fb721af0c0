import { useEffect, useLayoutEffect, useReducer, useState } from "preact/hooks";
import type { Store } from "../client/store.js";
import type { Part } from "../client/types.js";
import { useEnvironment } from "./environment.js";

/** Read a store, and render again when it changes. */
export function useStore<State>(store: Store<State>): State {
  const [, update] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => store.subscribe(update), [store]);
  return store.getSnapshot();
}

/** Like `useStore`, but at most once a frame, however fast events come, and never in a hidden tab. */
export function useStorePerFrame<State>(store: Store<State>): State {
  const [, update] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => {
    let frame = 0;
    const unsubscribe = store.subscribe(() => {
      frame ||= requestAnimationFrame(() => {
        frame = 0;
        update();
      });
    });
    return () => {
      cancelAnimationFrame(frame);
      unsubscribe();
    };
  }, [store]);
  return store.getSnapshot();
}

/** Run one action at a time, so that a double click does it once. */
export function useAction(onError: (error: unknown) => void) {
  const [busy, setBusy] = useState(false);
  async function run(action: () => Promise<unknown>): Promise<void> {
    if (busy) return;
    setBusy(true);
    await action().catch(onError);
    setBusy(false);
  }
  return [busy, run] as const;
}

/** The part itself, until the whole of a truncated one is `wanted` and has been fetched. */
export function useWholePart<P extends Part>(part: P, wanted: boolean, onError: (error: unknown) => void): P {
  const { client } = useEnvironment();
  const [loaded, setLoaded] = useState<{ of: P; whole: P }>();
  useEffect(() => {
    if (!wanted || !("truncated" in part) || loaded?.of === part) return;
    client.wholePart(part).then((whole) => setLoaded({ of: part, whole }), onError);
  }, [client, part, wanted, loaded, onError]);
  return loaded?.of === part ? loaded.whole : part;
}
