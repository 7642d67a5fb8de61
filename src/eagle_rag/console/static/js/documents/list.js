// The documents of a knowledge base.

import { link } from "../core/address.js";
import { get } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { count, moment, number, size } from "../core/format.js";
import { may, session } from "../core/session.js";
import { button, filterBox, options, select } from "../ui/controls.js";
import { heading, tagList } from "../ui/layout.js";
import { empty, withCode } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { addAddress, addButtons } from "./adding.js";
import { addTags, askAbout, remove } from "./changes.js";
import { STATUSES, statusBadge } from "./status.js";
import { uploadProgress } from "./uploads.js";

export function documentsPage(visit) {
  const { query, signal } = visit;
  const kb_name = session.base;
  const chosen = new Map();
  const summary = h("div.row.selection");
  let total = 0;

  const load = (window) => {
    const { name, status, tag } = query;
    return get("documents", { kb_name, name, status, tag, ...window }, signal);
  };
  const [list, update] = pagedList(visit, load, (found) => {
    const filtered = query.name || query.status || query.tag;
    total = found.total;
    toolbar.hidden = !total && !filtered;
    drawSummary();
    if (total) return documentTable(found.items, chosen, drawSummary);
    return filtered
      ? empty("search", "No document fits", "Try another name, status or tag.")
      : nothingYet();
  });

  function drawSummary() {
    if (!chosen.size) return refill(summary, h("span.muted", count(total, "document")));
    const action = (label, symbol, act, look = "small") => {
      const run = async () => {
        if (await act([...chosen.values()])) await clear();
      };
      return button(label, run, { look, symbol });
    };
    refill(
      summary,
      h("strong", `${number(chosen.size)} selected`),
      action("Ask", "ask", askAbout),
      may("write") && [
        action("Tag", "tag", addTags),
        action("Delete", "trash", remove, "small.danger"),
      ],
      button("Clear", clear, { look: "quiet.small" }),
    );
  }

  function clear() {
    chosen.clear();
    for (const box of list.querySelectorAll(":checked")) box.checked = false;
    drawSummary();
    loadTags();
    return update();
  }

  async function loadTags() {
    // The list itself reports an outage.
    const { items } = await get("tags", { kb_name, limit: 500 }, signal).catch(() => ({
      items: [],
    }));
    const names = new Set([query.tag, ...items.map((tag) => tag.name)].filter(Boolean));
    fill(tags, options([["", "Any tag"], ...[...names].map((name) => [name, name])], query.tag));
  }

  const statuses = [
    ["", "Any status"],
    ...Object.entries(STATUSES).map(([key, { label }]) => [key, label]),
  ];
  const tags = select("Tag", [["", "Any tag"]], "", (tag) => update({ tag }));
  const toolbar = h(
    "div.row.toolbar",
    { hidden: true },
    filterBox("Filter by name", query.name, (name) => update({ name })),
    select("Status", statuses, query.status, (status) => update({ status })),
    tags,
    summary,
  );
  loadTags();
  addEventListener("uploaded", () => update(), { signal });
  if (may("write")) addEventListener("paste", pasteAddress, { signal });
  const hint = may("write") && "Drop files or a folder anywhere, or paste a web address.";
  return h(
    "div.page",
    heading("Documents", hint, may("write") && addButtons()),
    uploadProgress,
    toolbar,
    list,
  );
}

function pasteAddress({ target, clipboardData }) {
  const text = clipboardData.getData("text").trim();
  if (!target.closest("input, dialog") && /^https?:\/\/\S+$/i.test(text)) addAddress(text);
}

function nothingYet() {
  if (!may("write"))
    return empty("document", "No documents yet", "Your key can read, but not add.");
  const formats = "PDFs, scans and photos, Word, Excel and PowerPoint, mail, HTML and text.";
  return h("div.drop-zone", empty("upload", "Drop files or a folder here", formats));
}

function documentTable(items, chosen, changed) {
  function checkbox(label, documents) {
    const onchange = ({ target }) => {
      for (const doc of documents) {
        if (target.checked) chosen.set(doc.document_id, doc);
        else chosen.delete(doc.document_id);
      }
      for (const [box, own] of boxes) box.checked = isChosen(own);
      changed();
    };
    const box = h("input", {
      type: "checkbox",
      "aria-label": label,
      checked: isChosen(documents),
      onchange,
    });
    boxes.push([box, documents]);
    return box;
  }
  const boxes = [];
  const isChosen = (documents) => documents.every((doc) => chosen.has(doc.document_id));
  const columns = [
    [
      checkbox("Select all on this page", items),
      (doc) => checkbox(`Select ${doc.name}`, [doc]),
      "tick",
    ],
    ["Name", nameCell, "lead"],
    ["Status", statusBadge],
    ["Pages", (doc) => (doc.pages ? number(doc.pages) : "–"), "wide figure"],
    ["Size", (doc) => (doc.size ? size(doc.size) : "–"), "wide figure"],
    ["Updated", (doc) => moment(doc.updated_at), "wide figure"],
  ];
  return table(columns, items, "document_id");
}

function nameCell(doc) {
  const name = h("a.name", { href: link("documents", doc.document_id) }, doc.name);
  const where =
    doc.source.includes("/") && doc.source !== doc.name && h("p.muted.clip", doc.source);
  return [
    h("div.row", name, tagList(doc.tags)),
    doc.error ? h("p.reason", withCode(doc.error.message)) : where,
  ];
}
