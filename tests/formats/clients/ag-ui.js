export async function open(importFromDocs, { legacy, threadId, agent: name, stock }) {
  const { ChatAgent } = await importFromDocs("ag-ui", legacy ? { "@ag-ui/client": "ag-ui-0" } : {});
  const agent = new ChatAgent({ threadId });
  if (stock) agent.run = Object.getPrototypeOf(ChatAgent).prototype.run;
  if (name) agent.url += `?agent=${name}`;
  let events = [];
  agent.subscribe({
    onRunInitialized: () => void (events = []),
    onEvent: ({ event }) => void events.push(event),
  });
  return Object.assign(agent, {
    read: () => ({ messages: agent.messages, interrupts: agent.pendingInterrupts, events }),
    disconnect: () => agent.abortController.abort(),
  });
}
