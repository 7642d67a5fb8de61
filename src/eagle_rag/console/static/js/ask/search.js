// Find passages.

import { advance } from "../core/address.js";
import { send } from "../core/api.js";
import { fill, h, submitted } from "../core/dom.js";
import { count, folderOf, place } from "../core/format.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { heading } from "../ui/layout.js";
import { empty, fault } from "../ui/notices.js";
import { highlights, pageImage } from "../ui/page-view.js";
import { caveats } from "./caveats.js";
import { addressedScope, scopeBar, scopeFields } from "./scope.js";
import { snippet } from "./snippet.js";
import { sourcePanel } from "./source.js";

const [FEW, MANY] = [10, 50];

export function searchPage({ query, signal }) {
  const scope = addressedScope();
  const panel = sourcePanel(signal);
  const results = h("div.stack");
  const outcome = h("p.muted", { role: "status" });
  const entry = h("input", {
    type: "search",
    "aria-label": "Search for",
    placeholder: "Words or a question",
    value: query.q,
    "data-first": true,
  });
  let latest = 0;

  async function search(top_k = FEW) {
    const [text, turn] = [entry.value.trim(), ++latest];
    panel.close();
    fill(outcome, text && "Searching…");
    if (!text)
      return fill(
        results,
        empty(
          "search",
          "Search your documents",
          "Finds passages by their words and by their meaning.",
        ),
      );
    try {
      const found = await send(
        "POST",
        "search",
        { query: text, top_k, ...scopeFields(scope) },
        signal,
      );
      if (turn !== latest) return;
      const { hits } = found;
      const more = hits.length === FEW && top_k === FEW && button("Show more", () => search(MANY));
      const list = hits.length
        ? h(
            "ol.hits",
            hits.map((hit) => h("li", hitCard(hit, text, panel))),
          )
        : empty("search", "Nothing found", "Try other words, or look in more documents.");
      fill(outcome, hits.length > 0 && `${count(hits.length, "passage")}, the best first`);
      fill(results, caveats(found), list, more);
    } catch (error) {
      if (turn !== latest || signal.aborted) return;
      fill(outcome);
      fill(results, fault(error));
    }
  }

  function searchAnew() {
    advance({ q: entry.value.trim(), ...scope });
    search();
  }

  const onsubmit = submitted(searchAnew);
  const form = h(
    "form.search-form",
    { role: "search", onsubmit },
    h("div.filter-box", icon("search"), entry),
    h("button.primary", "Search"),
  );
  const column = h(
    "div.page.narrow",
    heading("Search"),
    form,
    h("div.row.spread", scopeBar(scope, searchAnew).element, outcome),
    results,
  );
  search();
  return h("div.split", column, panel.element);
}

function hitCard(hit, query, panel) {
  const open = () => panel.show(hit, title);
  const title = button(h("span.clip", hit.name), open, { look: "hit-title" });
  const text = h(
    "p",
    { dir: "auto" },
    hit.text.trim() ? snippet(hit, query) : "A picture that fits the search.",
  );
  return h(
    "div.hit",
    thumbnail(hit),
    h(
      "div",
      title,
      h("p.muted.clip", [folderOf(hit), place(hit)].filter(Boolean).join(" · ")),
      text,
    ),
  );
}

function thumbnail({ document_id, chunk_id, page, boxes, kind }) {
  const frame = h("div.thumbnail", icon("document"));
  // Slides have pages too, but no pictures of them, and so no boxes.
  if (page && (boxes.length || kind === "picture")) {
    const onload = () => fill(frame, h("div.sheet", image, h("div.marks", highlights(boxes))));
    const image = h("img", { src: pageImage(document_id, page, 160, chunk_id), alt: "", onload });
  }
  return frame;
}
