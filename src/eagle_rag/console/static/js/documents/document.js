// One document: its state, and what was read from it.

import { lastOf, link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { moment, number, ranges, size } from "../core/format.js";
import { may } from "../core/session.js";
import { setback } from "../operations/job-parts.js";
import { button, download } from "../ui/controls.js";
import { back, facts, heading, tagList } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { banner, toast, withCode } from "../ui/notices.js";
import { askAbout, edit, remove, share } from "./changes.js";
import { reader } from "./reader.js";
import { served, statusBadge, statusOf } from "./status.js";
import { sendVersion } from "./uploads.js";

export function documentPage(visit) {
  const content = h("div");
  const picker = h("input", { type: "file", hidden: true, onchange: replace });
  let version, current;

  async function load() {
    const doc = await get(path`documents/${visit.id}`, {}, visit.signal).catch((error) => {
      if (error.code === "not_found") fill(content); // someone else has deleted it
      throw error;
    });
    const job = doc.status === "queued" && (await get(path`tasks/${doc.job_id}`, {}, visit.signal));
    return { ...doc, job: job?.error && job };
  }

  async function replace() {
    const [file] = picker.files;
    picker.value = "";
    toast("info", `Sending ${file.name}…`);
    await sendVersion(current, file).then(refresh, (error) => toast("bad", error.message));
  }

  const [summary, refresh] = live(visit.signal, load, (doc) => {
    const shown = served((current = doc));
    const latest = [shown.sha256, shown.chunks, shown.problems.length, shown.ocr_pages].join();
    if (latest !== version)
      fill(content, (shown.chunks > 0 || shown.renders) && reader(shown, visit));
    version = latest;
    return [
      heading(doc.name, null, actions(shown, picker, refresh)),
      notices(doc, refresh),
      details(shown),
    ];
  });
  return h("div.page.full", back("Documents", "documents"), summary, content, picker);
}

function actions(doc, picker, refresh) {
  const discard = async () => {
    if (await remove([doc])) location.hash = lastOf("documents");
  };
  const file = path`documents/${doc.document_id}/file`;
  return [
    doc.chunks > 0 &&
      button("Ask about it", () => askAbout([doc]), { look: "primary", symbol: "ask" }),
    !!doc.sha256 && download(doc.previous ? "Download the earlier version" : "Download", file),
    may("write", doc.kb_name) && [
      button("New version", () => picker.click(), { symbol: "upload" }),
      button("Name and tags", () => edit(doc).then(refresh), { symbol: "tag" }),
      button("Readers", () => share([doc]).then(refresh), { symbol: "lock" }),
      button("Delete", discard, { look: "danger", symbol: "trash" }),
    ],
  ];
}

function notices(doc, refresh) {
  if (doc.status === "ready") return null;
  const { meaning, tone } = statusOf(doc);
  const text = h(
    "p",
    h("strong", doc.previous && "A new version was sent. ", meaning),
    " ",
    doc.job ? setback(doc.job) : doc.error && withCode(doc.error.message),
    doc.previous && " This page shows the earlier version, which still answers searches.",
    " ",
    h("a", { href: link("jobs", doc.job_id) }, "See its job"),
  );
  const retry = () => send("POST", path`tasks/${doc.job_id}/retry`).then(refresh);
  const mayRetry = doc.status === "failed" && may("write", doc.kb_name);
  const again = mayRetry && button("Try again", retry, { look: "small", symbol: "retry" });
  const look = tone === "bad" ? tone : tone === "warn" || doc.job ? "warn" : "info";
  return banner(look, h("div.row.spread", text, again));
}

function details(doc) {
  const unread = doc.problems.map((problem) => problem.page).filter(Boolean);
  const metadata = Object.entries(doc.metadata).map(([key, value]) => {
    return [key, typeof value === "string" ? value : JSON.stringify(value)];
  });
  const status = h("a", { href: link("jobs", doc.job_id), title: "See its job" }, statusBadge(doc));
  const outside = { href: doc.url, target: "_blank", rel: "noreferrer" };
  return h(
    "div.card",
    facts([
      [doc.previous ? "New version" : "Status", status],
      ["Title", doc.title !== doc.name && !doc.previous && doc.title],
      ["About", !doc.previous && [doc.subject, doc.period].filter(Boolean).join(", ")],
      ["Format", doc.format?.toUpperCase()],
      ["Size", doc.size && size(doc.size)],
      ["Pages", doc.pages && number(doc.pages)],
      ["Passages", doc.chunks && number(doc.chunks)],
      ["Pages read by OCR", ranges(doc.ocr_pages)],
      ["Pages not read", ranges([...new Set(unread)])],
      ["Updated", moment(doc.updated_at)],
      ["Knowledge base", doc.kb_name],
      ["Readers", doc.readers && h("div.row", tagList(doc.readers))],
      ["Tags", doc.tags.length && h("div.row", tagList(doc.tags))],
      ["Source", doc.url ? h("a", outside, doc.source) : doc.source !== doc.name && doc.source],
      ...metadata,
    ]),
  );
}
