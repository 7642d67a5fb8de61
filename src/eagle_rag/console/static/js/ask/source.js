// The panel that shows where a citation or a hit stands in its document.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { place } from "../core/format.js";
import { served } from "../documents/status.js";
import { button, iconButton } from "../ui/controls.js";
import { banner, fault } from "../ui/notices.js";
import { pageView } from "../ui/page-view.js";
import { passageList } from "../ui/passage-list.js";
import { passage } from "../ui/prose.js";

const beside = matchMedia("(min-width: 1100px)"); // otherwise the panel covers the page

export function sourcePanel(pageSignal) {
  const element = h("dialog.source", { "aria-label": "Source" });
  let loading, opener;

  function close() {
    loading?.abort();
    element.close();
    mark(null);
  }

  function mark(control) {
    opener?.removeAttribute("aria-current");
    opener = control;
    opener?.setAttribute("aria-current", "true");
  }

  /** Show a source, and mark the control that stands for it. */
  async function show(source, control) {
    loading?.abort();
    loading = new AbortController();
    const signal = AbortSignal.any([pageSignal, loading.signal]);
    const body = h("div.source-body", h("div.loading", "Loading…"));
    fill(element, header(source, dismiss), body);
    mark(control);
    if (beside.matches)
      element.open = true; // unlike show(), this leaves the focus alone
    else if (!element.open) {
      element.showModal();
      history.pushState({ isSource: true }, ""); // it looks like a page, so Back closes it
    }
    try {
      const { document_id, chunk_id, page, quote, boxes } = source;
      const route = path`documents/${document_id}`;
      const doc = served(await get(route, {}, signal));
      const marks = await send("POST", `${route}/marks`, { chunk_id, page, quote, boxes }, signal);
      fill(
        body,
        doc.renders && page ? onPage(doc, { ...source, ...marks }) : inText(source, signal),
      );
    } catch (error) {
      const gone = error.code === "not_found" && banner("warn", "This document has been deleted.");
      const said = error.code === "conflict" && source.quote && h("blockquote", source.quote);
      if (!signal.aborted) fill(body, h("div.in-text.stack", gone || fault(error), said || null));
    }
  }

  function dismiss() {
    const control = opener;
    if (element.matches(":modal") && history.state?.isSource) history.back();
    close();
    control?.focus();
  }

  const onEscape = ({ key }) => {
    if (key === "Escape" && element.open && !document.querySelector("dialog.modal")) dismiss();
  };
  addEventListener("keydown", onEscape, { signal: pageSignal });
  addEventListener("popstate", () => element.matches(":modal") && dismiss(), {
    signal: pageSignal,
  });
  beside.addEventListener("change", close, { signal: pageSignal });
  return {
    element,
    show,
    close,
    offer: (source, control) => beside.matches && show(source, control),
  };
}

function header(source, dismiss) {
  const href = link("documents", source.document_id, { page: source.page });
  const title = h(
    "h2.clip",
    h("a", { href, title: "Open this document" }, source.label ?? source.name),
  );
  const close = iconButton("close", "Close the source", dismiss);
  const outside = { href: source.url, target: "_blank", rel: "noreferrer" };
  const original = source.url && h("a.button.quiet.small", outside, "Open the original");
  return h("header", h("div", title, h("p.muted.clip", place(source))), original, close);
}

function onPage(doc, source) {
  const goBack = () => view.show(source.page);
  const back = button(`Back to page ${source.page}`, goBack, { look: "small.return" });
  const view = pageView(doc, (page) => {
    back.hidden = page === source.page;
    return page === source.page ? source.boxes : [];
  });
  view.element.append(back);
  view.show(source.page);
  // With no boxes to light up, the words themselves show what was meant.
  const said = source.quote ?? source.text;
  return [!source.boxes.length && !!said && h("blockquote", { tabindex: 0 }, said), view.element];
}

function inText(source, signal) {
  const draw = (chunk) => {
    const cited = chunk.chunk_id === source.chunk_id;
    return h(cited ? "div.cited" : "div", passage(chunk, cited ? source : null));
  };
  const loaded = (list) => {
    const target = ["mark", ".marked", ".cited"]
      .map((kind) => list.querySelector(kind))
      .find(Boolean);
    const before = scrollY;
    target?.scrollIntoView({
      block: target.matches(".cited") ? "start" : "center",
      inline: "center",
    });
    scrollTo(0, before); // only the panel may move
  };
  const list = passageList(source.document_id, { around: source.chunk_id, draw, signal, loaded });
  const frame = h("div.in-text", { tabindex: 0 }, list);
  return frame;
}
