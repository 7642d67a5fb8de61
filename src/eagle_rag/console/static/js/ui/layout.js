// The frames that pages are made of.

import { lastOf } from "../core/address.js";
import { h } from "../core/dom.js";
import { icon } from "./icons.js";

export function heading(title, explanation, ...actions) {
  const text = h("div", h("h1", title), explanation && h("p.muted", explanation));
  return h("header.page-heading", text, h("div.row", actions));
}

export const back = (label, page) => h("a.back", { href: lastOf(page) }, icon("left"), label);

export function card(title, content, ...actions) {
  return h("section.card", h("header", h("h2", title), h("div.row", actions)), content);
}

/** Names and values. One with no value is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}

export const tagList = (tags) => tags.map((tag) => h("span.tag", tag));
