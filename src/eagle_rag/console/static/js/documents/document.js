// One document: its state, and what was read from it.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment, number, ranges, size } from "../core/format.js";
import { may } from "../core/session.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { back, facts, heading, tagList } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { banner, withCode } from "../ui/notices.js";
import { askAbout, edit, remove } from "./changes.js";
import { reader } from "./reader.js";
import { STATUSES, statusBadge } from "./status.js";

export function documentPage(visit) {
  const content = h("div");
  let version;
  const load = () =>
    get(path`documents/${visit.id}`, {}, visit.signal).catch((error) => {
      if (error.code === "not_found") fill(content); // someone else has deleted it
      throw error;
    });
  const [summary, refresh] = live(visit.signal, load, (doc) => {
    const latest = [doc.sha256, doc.chunks, doc.status].join();
    if (latest !== version) fill(content, (doc.chunks > 0 || doc.renders) && reader(doc, visit));
    version = latest;
    return [heading(doc.name, null, actions(doc, refresh)), notices(doc, refresh), details(doc)];
  });
  return h("div.page.full", back("Documents", link("documents")), summary, content);
}

function actions(doc, refresh) {
  const file = { href: path`documents/${doc.document_id}/file`, download: true };
  const discard = async () => {
    if (await remove([doc])) location.hash = link("documents");
  };
  return [
    doc.chunks > 0 &&
      button("Ask about it", () => askAbout([doc]), { look: "primary", symbol: "ask" }),
    !!doc.sha256 && h("a.button", file, icon("download"), "Download"),
    may("write") && [
      button("Name and tags", () => edit(doc).then(refresh), { symbol: "tag" }),
      button("Delete", discard, { look: "danger", symbol: "trash" }),
    ],
  ];
}

function notices(doc, refresh) {
  const job = h("a", { href: link("jobs", doc.job_id) }, "See its job");
  const previous = doc.serving_previous && " Meanwhile, the earlier version answers searches.";
  if (doc.status === "ready") return null;
  const { meaning } = STATUSES[doc.status];
  if (!doc.error) return banner("info", meaning, previous, " ", job);
  const retry = () => send("POST", path`tasks/${doc.job_id}/retry`).then(refresh);
  const again =
    doc.status === "failed" &&
    may("write") &&
    button("Try again", retry, { look: "small", symbol: "retry" });
  const text = h("p", h("strong", meaning), " ", withCode(doc.error.message), previous, " ", job);
  return banner(doc.status === "failed" ? "bad" : "warn", h("div.row.spread", text, again));
}

function details(doc) {
  const unread = doc.problems.map((problem) => problem.page).filter(Boolean);
  const metadata = Object.entries(doc.metadata).map(([key, value]) => {
    return [key, typeof value === "string" ? value : JSON.stringify(value)];
  });
  return h(
    "div.card",
    facts([
      [
        "Status",
        h("a", { href: link("jobs", doc.job_id), title: "See its job" }, statusBadge(doc)),
      ],
      ["Format", doc.format?.toUpperCase()],
      ["Size", doc.size && size(doc.size)],
      ["Pages", doc.pages && number(doc.pages)],
      ["Passages", doc.chunks && number(doc.chunks)],
      ["Pages read by OCR", ranges(doc.ocr_pages)],
      ["Pages not read", ranges([...new Set(unread)])],
      ["Updated", moment(doc.updated_at)],
      ["Knowledge base", doc.kb_name],
      ["Tags", doc.tags.length && h("div.row", tagList(doc.tags))],
      ["Source", doc.source !== doc.name && doc.source],
      ...metadata,
    ]),
  );
}
