// Ways to tell the user something.

import { h } from "../core/dom.js";
import { icon } from "./icons.js";

// Commands that the server's messages name, and the pages that do the same.
const PAGES = [
  ["docs list --status failed", "documents?status=failed", "Documents"],
  ["docs list", "documents", "Documents"],
  ["ingest", "documents", "Add files"],
  ["jobs", "jobs", "Jobs"],
  ["dead-letters", "dead-letters", "Dead letters"],
  ["kb list", "bases", "Knowledge bases"],
  ["kb rebuild", "upkeep", "Rebuild"],
  ["verify --repair", "upkeep", "Verify and repair"],
  ["verify", "upkeep", "Verify"],
  ["sources", "sources", "Sources"],
  ["health", "overview", "Overview"],
  ["keys", "keys", "Keys"],
  ["people", "people", "People"],
  ["conversations", "conversations", "Conversations"],
];

export const toasts = h("div.toasts", { role: "status" });

/** `tone` is good, info, warn or bad. */
export function banner(tone, ...content) {
  const role = tone === "bad" && "alert";
  return h(`div.banner.${tone}`, { role }, icon(tone), h("div", content));
}

export function toast(tone, message) {
  const close = { type: "button", "aria-label": "Dismiss", onclick: () => note.remove() };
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
    const [, route, title] = PAGES.find(([words]) => piece.startsWith(`eagle-rag ${words}`)) ?? [];
    return route ? h("a", { href: `#/${route}` }, title) : h("code", piece);
  });
}
