import { useRef, useState } from "preact/hooks";
import { SessionListStore } from "../client/session-list-store.js";
import { ChatContext } from "./chat.js";
import { Conversation } from "./conversation.js";
import { useEnvironment } from "./environment.js";
import { Sidebar } from "./sidebar/sidebar.js";
import { useSidebar } from "./sidebar/use-sidebar.js";
import { useOpenChat } from "./use-open-chat.js";

export function App() {
  const { client, agent, sidebar: hasSidebar } = useEnvironment();
  const [list] = useState(() => new SessionListStore(client, { agent }));
  const chat = useOpenChat(list);
  const root = useRef<HTMLDivElement>(null);
  const sidebar = useSidebar(root, chat);
  const covered = hasSidebar && sidebar.open && sidebar.isDrawer;
  return (
    <ChatContext.Provider value={chat}>
      <div ref={root} class={sidebar.isDrawer ? "app narrow" : "app"}>
        {hasSidebar && (
          <Sidebar list={list} open={sidebar.open} isDrawer={sidebar.isDrawer} onClose={sidebar.toggle} />
        )}
        <Conversation
          key={chat.store.id}
          covered={covered}
          onShowSidebar={hasSidebar && (!sidebar.open || covered) ? sidebar.toggle : undefined}
        />
      </div>
    </ChatContext.Provider>
  );
}
