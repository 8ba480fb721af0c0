// The class beneath useChat, with plain state in place of React's.

export async function open(importFromDocs, { major, id, agent, stock, results = {} }) {
  const ai = await import(`ai${major}`);
  const { loadChat, stopChat } = await importFromDocs("ai-sdk", { ai: `ai${major}` });
  const options = await loadChat(id);
  if (stock) {
    const headers = options.transport.headers;
    options.transport = new ai.DefaultChatTransport({ api: "/api/chat/ai-sdk", headers });
    options.sendAutomaticallyWhen = (chat) =>
      ai.lastAssistantMessageIsCompleteWithToolCalls(chat) ||
      Boolean(ai.lastAssistantMessageIsCompleteWithApprovalResponses?.(chat));
  }
  if (agent) options.transport.api += `?agent=${agent}`;

  const state = {
    status: "ready",
    messages: options.messages,
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
    snapshot: (value) => structuredClone(value),
  };
  const toolCalls = [];
  let finishReason;
  const chat = new (class extends ai.AbstractChat {})({
    ...options,
    state,
    onFinish: (event) => ({ finishReason } = event),
    onToolCall({ toolCall: { toolName: tool, toolCallId } }) {
      toolCalls.push(tool);
      if (tool in results) chat.addToolOutput({ tool, toolCallId, ...results[tool] });
    },
  });
  return Object.assign(chat, {
    read: () => ({ status: chat.status, error: chat.error?.message, messages: chat.messages, toolCalls, finishReason }),
    /** What useChat does when it mounts. */
    mount: async () => options.resume && chat.resumeStream(),
    setMessages: (messages) => void (state.messages = messages),
    stopChat: () => stopChat(chat),
    validate: (messages) => ai.validateUIMessages({ messages }),
  });
}
