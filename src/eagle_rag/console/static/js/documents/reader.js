// A document's outline, its page, and the passages of that page, side by side.

import { remember } from "../core/address.js";
import { get, path } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button, iconButton } from "../ui/controls.js";
import { badge, banner, fault } from "../ui/notices.js";
import { pageView } from "../ui/page-view.js";
import { passageList } from "../ui/passage-list.js";
import { passage } from "../ui/prose.js";

const HEADINGS = 2000;

export function reader(doc, { query, signal }) {
  const text = h("section.card.reader-text", { "aria-label": "Passages", tabindex: 0 });
  const view = doc.pages && pageView(doc, turned);

  function turned(page) {
    remember(Object.assign(query, { page: page > 1 ? page : null }));
    const problems = doc.problems.filter((problem) => problem.page === page);
    const ocr = doc.ocr_pages.includes(page) && badge("info", "Read by OCR");
    const warnings = problems.map(({ reason }) =>
      banner("warn", `This page was not read: ${reason}`),
    );
    showText(`Passages of page ${page}`, { page }, ocr, warnings);
  }

  function showText(title, filter, extra, warnings) {
    const list = passageList(doc.document_id, { filter, draw, signal });
    fill(text, h("header", h("h2", title), extra), warnings, list);
  }

  function draw(chunk) {
    const locate = () => {
      text.querySelector(".cited")?.classList.remove("cited");
      element.classList.add("cited");
      view.highlight(chunk.boxes);
    };
    const findable = doc.renders && chunk.boxes.length > 0;
    const finder = findable && iconButton("search", "Show on the page", locate);
    const section = h("span.muted.clip", chunk.section.replaceAll(" > ", " › "));
    const element = h(
      "div.chunk",
      { onclick: findable && locate },
      h("div.chunk-heading", section, finder),
      passage(chunk),
    );
    return element;
  }

  function jump({ title, page }) {
    if (view && page) return view.show(page);
    showText(title, { section: title }, button("Show all", begin, { look: "small" }));
  }

  const begin = () => (view ? view.show(Number(query.page)) : showText("Passages"));
  begin();
  const page = view && h("section.card.reader-page", { "aria-label": "The page" }, view.element);
  return h(
    doc.renders ? "div.reader" : "div.reader.text-only",
    outline(doc, jump, signal),
    page,
    text,
  );
}

function outline(doc, jump, signal) {
  const list = h("div.outline-list");
  const element = h(
    "nav.card.outline",
    { "aria-label": "Outline" },
    h("header", h("h2", "Outline")),
    list,
  );
  const line = (entry) => {
    const content = [h("span", entry.title), entry.page && h("span.muted", `${entry.page}`)];
    const style = { paddingLeft: `${Math.min(entry.level, 5) * 0.75 - 0.25}rem` };
    return button(content, () => jump(entry), {
      look: "quiet",
      style,
      title: entry.summary || null,
    });
  };
  const draw = ({ doc_nav }) => {
    const rest = doc_nav.length > HEADINGS && h("p.muted", "The later headings are not listed.");
    fill(list, doc_nav.slice(0, HEADINGS).map(line), rest);
    if (!doc_nav.length) element.remove();
  };
  get(path`documents/${doc.document_id}/structure`, {}, signal).then(draw, (error) =>
    fill(list, fault(error)),
  );
  return element;
}
