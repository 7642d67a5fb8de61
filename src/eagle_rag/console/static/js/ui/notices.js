// Ways to tell the user something.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { icon } from "./icons.js";

const PAGES = new Map([
  ["eagle-rag docs list", ["documents", "Documents"]],
  ["eagle-rag jobs list", ["jobs", "Jobs"]],
  ["eagle-rag dead-letters list", ["dead-letters", "Dead letters"]],
]);

export const toasts = h("div.toasts", { role: "status" });

/** `tone` is good, info, warn or bad. */
export function banner(tone, ...content) {
  const role = tone === "bad" && "alert";
  return h(`div.banner.${tone}`, { role }, icon(tone), h("div", content));
}

export function toast(tone, message) {
  const close = { "aria-label": "Dismiss", onclick: () => note.remove() };
  const note = h(
    `div.toast.${tone}`,
    icon(tone),
    h("span", withCode(message)),
    h("button.quiet.square", close, icon("close")),
  );
  toasts.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 20000 : 5000);
}

export const fault = (error) => banner("bad", withCode(error.message));

export function empty(symbol, title, explanation, ...actions) {
  return h("div.empty", icon(symbol), h("h2", title), h("p", withCode(explanation)), actions);
}

export const badge = (tone, label) => h(`span.badge.${tone}`, label);

/** The server's messages put commands and settings in backticks. Some commands are pages here. */
export function withCode(message) {
  return message.split(/`([^`\n]+)`/).map((piece, n) => {
    if (n % 2 === 0) return piece;
    const [page, title] = PAGES.get(piece) ?? [];
    return page ? h("a", { href: link(page) }, title) : h("code", piece);
  });
}
