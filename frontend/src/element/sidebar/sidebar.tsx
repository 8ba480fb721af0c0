import { Archive, ArrowLeft, PanelLeft, Search, SquarePen } from "lucide";
import { useEffect, useState } from "preact/hooks";
import type { SessionListState, SessionListStore } from "../../client/session-list-store.js";
import { useChat } from "../chat.js";
import { Icon, IconButton } from "../controls/icon.js";
import { useStrings } from "../environment.js";
import { useStore } from "../hooks.js";
import { describeError } from "../strings/index.js";
import { groupSessions } from "./groups.js";
import { SessionItem } from "./session-item.js";

const TYPING_PAUSE_MS = 200;

interface Props {
  list: SessionListStore;
  open: boolean;
  isDrawer: boolean;
  onClose(): void;
}

export function Sidebar({ list, open, isDrawer, onClose }: Props) {
  const strings = useStrings();
  const chat = useChat();
  const state = useStore(list);
  const { archived } = state.query;
  const [search, setSearch] = useState("");

  useEffect(() => {
    const q = search.trim() || undefined;
    if (q === list.getSnapshot().query.q) return;
    const timer = setTimeout(() => list.filter({ q }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [list, search]);

  return (
    <>
      <nav
        class="sidebar"
        part="sidebar"
        aria-label={strings.chats}
        hidden={!open}
        onKeyDown={(event) => isDrawer && event.key === "Escape" && onClose()}
      >
        <div class="sidebar-top">
          <button type="button" class="item" onClick={() => chat.open?.()}>
            <Icon icon={SquarePen} />
            {strings.newChat}
          </button>
          <IconButton class="hide-sidebar" icon={PanelLeft} label={strings.hideSidebar} onClick={onClose} />
        </div>
        <label class="item search">
          <Icon icon={Search} />
          <input
            type="search"
            aria-label={strings.search}
            placeholder={strings.search}
            value={search}
            onInput={(event) => setSearch(event.currentTarget.value)}
          />
        </label>
        <div class="sessions">
          {groupSessions(state.sessions).map(([heading, sessions]) => (
            <div key={heading}>
              <h2>{archived ? `${strings.archived} · ${strings[heading]}` : strings[heading]}</h2>
              <ul>
                {sessions.map((session) => (
                  <SessionItem
                    key={session.id}
                    session={session}
                    list={list}
                    onPickCurrent={isDrawer ? onClose : undefined}
                  />
                ))}
              </ul>
            </div>
          ))}
          <ListEnd state={state} list={list} />
        </div>
        <button
          type="button"
          class="item"
          onClick={() => list.filter({ archived: archived ? undefined : true })}
        >
          <Icon icon={archived ? ArrowLeft : Archive} />
          {archived ? strings.backToChats : strings.archived}
        </button>
      </nav>
      {isDrawer && open && <div class="scrim" aria-hidden="true" onClick={onClose} />}
    </>
  );
}

function ListEnd({ state, list }: { state: SessionListState; list: SessionListStore }) {
  const strings = useStrings();
  const { status, error, query, sessions, cursor } = state;
  if (status === "loading") return <p class="list-note delayed">{strings.loading}</p>;
  if (error) {
    return (
      <p class="list-note">
        {describeError(error, strings)}
        <button type="button" class="button" onClick={() => list.refresh()}>
          {strings.retry}
        </button>
      </p>
    );
  }
  if (cursor) {
    return (
      <button type="button" class="item quiet" onClick={() => list.loadMore()}>
        {strings.showMore}
      </button>
    );
  }
  const none = query.archived ? strings.noArchived : strings.noChats;
  return sessions.length > 0 ? null : <p class="list-note">{query.q ? strings.noMatches : none}</p>;
}
