// What a conversation begins with; on a first visit, how all this works.

import { link } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { count } from "../core/format.js";
import { may, session } from "../core/session.js";
import { icon } from "../ui/icons.js";
import { live } from "../ui/live.js";

const STEPS = [
  ["upload", "Add documents", "PDFs, scans, Office files, mail and web pages."],
  ["ask", "Ask a question", "In your own words, with follow-ups."],
  ["document", "Check the source", "Each citation opens its page, with the passage marked."],
];

export function welcome(signal) {
  const load = async () =>
    (await get("documents", { kb_name: session.base, limit: 1 }, signal)).total;
  return live(signal, load, (total) => (total ? invitation(total) : firstVisit()), 10)[0];
}

function invitation(total) {
  const documents = h("a", { href: link("documents") }, count(total, "document"));
  return [
    h("h2", "What would you like to know?"),
    h("p.muted", "Answers come from ", documents, ", and show where they stand on the page."),
  ];
}

function firstVisit() {
  const steps = STEPS.map(([symbol, title, text]) =>
    h("li", icon(symbol), h("strong", title), h("span.muted", text)),
  );
  const start = may("write")
    ? h("a.button.primary", { href: link("documents") }, icon("upload"), "Add your first documents")
    : h("p.muted", "There are no documents here yet, and you may not add any.");
  return [h("h2", "Answers from your own documents"), h("ol.first-steps", steps), h("div", start)];
}
