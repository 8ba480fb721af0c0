import { ChatElement } from "./element.js";

// A page with two chats loads this script twice.
if (!customElements.get("chatkit-chat")) customElements.define("chatkit-chat", ChatElement);
