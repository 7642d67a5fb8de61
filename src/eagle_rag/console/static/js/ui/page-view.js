// One page of a document as a picture, with highlights, and a way to step through the others.

import { path, url } from "../core/api.js";
import { aria, fill, h } from "../core/dom.js";
import { iconButton } from "./controls.js";
import { banner } from "./notices.js";

/** `version` must change with the file, as a browser keeps a picture for as long as the tab. */
export const pageImage = (id, page, width, version) =>
  url(path`documents/${id}/pages/${page}/image`, { width, version });

/** Boxes are left, top, right and bottom, as fractions of the page. */
export function highlights(boxes) {
  const percent = (fraction) => `${fraction * 100}%`;
  return boxes.map(([left, top, right, bottom]) => {
    const [x, y, width, height] = [left, top, right - left, bottom - top].map(percent);
    return h("span.highlight", { style: { left: x, top: y, width, height } });
  });
}

/** `turned` is called with each page that comes into view, and may return boxes to highlight. */
export function pageView(doc, turned) {
  const [marks, sheet] = [h("div.marks"), h("div.sheet")];
  const stage = h("div.stage", { tabindex: 0, role: "group", "aria-label": "Page", onkeydown });
  const entry = h("input", { type: "number", min: 1, max: doc.pages, "aria-label": "Page number" });
  const repeats = { "data-repeats": true };
  const previous = iconButton("left", "Previous page", () => show(current - 1), repeats);
  const next = iconButton("right", "Next page", () => show(current + 1), repeats);
  const zoom = iconButton("zoom", "Enlarge", enlarge, { "aria-pressed": "false" });
  let current;
  entry.addEventListener("change", () => show(entry.valueAsNumber));

  function show(wanted) {
    const page = Math.min(Math.max(Math.round(wanted) || 1, 1), doc.pages ?? 1);
    entry.valueAsNumber = page;
    if (page === current) return;
    current = page;
    aria(previous, "disabled", page === 1);
    aria(next, "disabled", page >= doc.pages);
    fill(marks, highlights(turned(page) ?? []));
    if (doc.renders) draw(page);
  }

  function draw(page) {
    const onload = () => {
      if (page !== current) return;
      fill(stage, fill(sheet, image, marks)).ariaBusy = null;
      stage.scrollTo(0, 0);
      reveal();
    };
    const onerror = () => {
      if (page !== current) return;
      const message = `Page ${page} cannot be shown. Try again, or download the document.`;
      fill(stage, banner("warn", message)).ariaBusy = null;
    };
    const src = pageImage(doc.document_id, page, 1400, doc.sha256);
    const image = h("img", { src, alt: `Page ${page} of ${doc.name}`, onload, onerror });
    stage.ariaBusy = "true";
  }

  function reveal() {
    const mark = marks.querySelector("span");
    if (!mark) return;
    const inFirstView = mark.offsetTop + mark.offsetHeight < stage.clientHeight * 0.8;
    const top = inFirstView ? 0 : mark.offsetTop - stage.clientHeight / 4;
    stage.scrollTo({ top, left: mark.offsetLeft - 16 });
  }

  function enlarge() {
    aria(zoom, "pressed", sheet.classList.toggle("large"));
    reveal();
  }

  function onkeydown({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && zoom.ariaPressed === "false") show(current + step);
  }

  function highlight(boxes) {
    fill(marks, highlights(boxes));
    reveal();
  }

  const stepper = h(
    "div.stepper",
    previous,
    entry,
    h("span", `of ${doc.pages ?? 1}`),
    next,
    doc.renders && zoom,
  );
  return { element: h("div.page-view", stepper, doc.renders && stage), show, highlight };
}
