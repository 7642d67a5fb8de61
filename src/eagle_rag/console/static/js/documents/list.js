// The documents of a knowledge base.

import { link } from "../core/address.js";
import { get, getAll } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { count, moment, number, size } from "../core/format.js";
import { may, session } from "../core/session.js";
import { setback } from "../operations/job-parts.js";
import { button, filterBox, options, select } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { heading, tagList } from "../ui/layout.js";
import { empty, withCode } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { addAddress, addButtons } from "./adding.js";
import { askAbout, remove, retag, share } from "./changes.js";
import { STATUSES, statusBadge } from "./status.js";
import { uploadProgress } from "./uploads.js";

export function documentsPage(visit) {
  const { query, signal } = visit;
  const kb_name = session.base;
  const chosen = new Map();
  const summary = h("div.row.selection");
  let total = 0;

  const filters = () => ({ kb_name, name: query.name, status: query.status, tag: query.tag });

  async function load(window) {
    const found = await get("documents", { ...filters(), ...window }, signal);
    if (!found.items.some(({ status }) => status === "queued")) return found;
    const held = await get("tasks", { kb_name, activity: "retrying", limit: 500 }, signal);
    const jobs = new Map(held.items.map((job) => [job.job_id, job]));
    return { ...found, items: found.items.map((doc) => ({ ...doc, job: jobs.get(doc.job_id) })) };
  }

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
      chosen.size < total &&
        button(`Select all ${number(total)}`, chooseAll, { look: "quiet.small" }),
      action("Ask", "ask", askAbout),
      may("write") && [
        action("Tags", "tag", retag),
        action("Readers", "lock", share),
        action("Delete", "trash", remove, "small.danger"),
      ],
      button("Clear", () => clear(), { look: "quiet.small" }),
    );
  }

  async function chooseAll() {
    for (const doc of await getAll("documents", filters(), signal))
      chosen.set(doc.document_id, doc);
    tickAll(true);
  }

  function tickAll(checked) {
    for (const box of list.querySelectorAll("input")) box.checked = checked;
    drawSummary();
  }

  /** What a filter hides must not stay chosen. */
  function clear(changes) {
    chosen.clear();
    tickAll(false);
    if (!changes) loadTags();
    return update(changes);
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
  const tags = select("Tag", [["", "Any tag"]], "", (tag) => clear({ tag }));
  const toolbar = h(
    "div.row.toolbar",
    { hidden: true },
    filterBox("Filter by name", query.name, (name) => clear({ name })),
    select("Status", statuses, query.status, (status) => clear({ status })),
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
    return empty("document", "No documents yet", "You may read here, but not add.");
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
  const where = /[/#]/.test(doc.source) && doc.source !== doc.name && h("p.muted.clip", doc.source);
  const readers =
    doc.readers && h("span.tag", { title: doc.readers.join(", ") }, icon("lock"), "Restricted");
  const trouble = doc.job ? setback(doc.job) : doc.error && withCode(doc.error.message);
  const previous = doc.previous && " The earlier version still answers searches.";
  return [
    h("div.row", name, tagList(doc.tags), readers),
    where,
    (trouble || previous) && h("p.reason", trouble, previous),
  ];
}
