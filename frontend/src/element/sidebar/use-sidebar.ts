import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Chat } from "../chat.js";
import { useEnvironment } from "../environment.js";

const DRAWER_BELOW_PX = 720;

/** Beside the conversation the sidebar stays as it was left. In a narrow element it is a drawer. */
export function useSidebar(root: RefObject<HTMLElement | null>, chat: Chat) {
  const { memory, host } = useEnvironment();
  const [isDrawer, setIsDrawer] = useState(host.offsetWidth < DRAWER_BELOW_PX);
  const [collapsed, setCollapsed] = useState(() => memory.get<boolean>("collapsed") ?? false);
  // The drawer belongs to the chat that it was opened over, so opening another closes it.
  const [drawerOver, setDrawerOver] = useState<Chat>();
  const open = isDrawer ? drawerOver === chat : !collapsed;
  const toggled = useRef(false);

  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => setIsDrawer(host.offsetWidth < DRAWER_BELOW_PX));
    observer.observe(host);
    return () => observer.disconnect();
  }, [host]);

  useLayoutEffect(() => {
    // The button that was pressed has gone, so the focus moves to the one that undoes it.
    if (toggled.current)
      root.current?.querySelector<HTMLElement>(open ? ".hide-sidebar" : ".show-sidebar")?.focus();
    toggled.current = false;
  }, [root, open]);

  function toggle() {
    toggled.current = true;
    if (isDrawer) return setDrawerOver(open ? undefined : chat);
    memory.set("collapsed", open);
    setCollapsed(open);
  }

  return { open, isDrawer, toggle };
}
