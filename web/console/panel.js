// The panel beside the overview, which shows one resource or one node.
import { besideOverview } from "./address.js";
import { Card } from "./parts.js";
import { useLayoutEffect } from "./vendor/hooks.js";
import { h } from "./vendor/preact.js";

/** @import {ComponentChildren} from "preact" */

/**
 * Opening it brings it into sight and gives it the focus. Escape closes it, and gives the focus back.
 * @param {{name: string, tools: ComponentChildren, children?: ComponentChildren}} props
 */
export function Panel({ name, tools, children }) {
  useLayoutEffect(() => {
    const opener = document.activeElement;
    document.getElementById("panel-title")?.focus();
    /** @param {KeyboardEvent} event */
    const onKey = (event) => {
      if (event.key === "Escape" && !document.querySelector("dialog[open]")) location.hash = besideOverview("");
    };
    addEventListener("keydown", onKey);
    return () => {
      removeEventListener("keydown", onKey);
      // At a phone's width the opener is hidden until the panel has gone.
      queueMicrotask(() => !document.getElementById("panel") && opener instanceof HTMLElement && opener.focus());
    };
  }, [name]);
  const close = h("a", { class: "button", href: besideOverview("") }, "Close");
  return h(Card, { id: "panel", title: name, tools: [tools, close] }, h("div", { class: "body" }, children));
}

/** @param {{title: string, children?: ComponentChildren}} props */
export function Part({ title, children }) {
  return h("div", { class: "part", "data-part": title }, h("h3", null, title), children);
}
