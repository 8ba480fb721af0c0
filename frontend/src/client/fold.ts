import type { Message, SessionEvent } from "./types.js";

/** Apply one event to a list of messages. What the event leaves alone keeps its identity. */
export function fold(messages: readonly Message[], event: SessionEvent): readonly Message[] {
  switch (event.type) {
    case "message":
      return put(messages, event.message);
    case "part":
      return change(messages, event.messageId, (message) => ({
        ...message,
        parts: put(message.parts, event.part),
      }));
    case "delta":
      return change(messages, event.messageId, (message) => ({
        ...message,
        parts: message.parts.map((part) =>
          part.id === event.partId && "text" in part ? { ...part, text: part.text + event.text } : part,
        ),
      }));
    case "history.replaced": {
      const index = indexOf(messages, event.messageId);
      // A message that is not here is on an older page, so everything here came after it.
      return messages.slice(0, Math.max(index, 0));
    }
    default:
      return messages;
  }
}

/** Append an item, or replace the one with its id. */
export function put<T extends { id: string }>(items: readonly T[], item: T): T[] {
  const index = indexOf(items, item.id);
  return index < 0 ? [...items, item] : items.with(index, item);
}

function change(messages: readonly Message[], id: string, update: (message: Message) => Message) {
  const index = indexOf(messages, id);
  const message = messages[index];
  return message ? messages.with(index, update(message)) : messages;
}

function indexOf(items: readonly { id: string }[], id: string): number {
  return items.findLastIndex((item) => item.id === id);
}
