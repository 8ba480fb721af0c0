// ChatKit's package is not available, so this only calls the documented callbacks and hands over what they return.

export async function open(importFromDocs, { mode }) {
  const callbacks = (await importFromDocs("chatkit"))[`${mode}Callbacks`];
  let feed;
  return {
    async call(name, args) {
      const result = await callbacks[name](args);
      if (!(result instanceof Response)) return result;
      return { status: result.status, type: result.headers.get("Content-Type"), body: await result.text() };
    },
    async subscribe(args) {
      feed = (await callbacks.subscribe(args))[Symbol.asyncIterator]();
    },
    next: () => feed.next(),
    release: () => feed.return(),
  };
}
