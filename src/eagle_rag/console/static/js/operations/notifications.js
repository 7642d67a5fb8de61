// What happened while nobody watched.

import { link } from "../core/address.js";
import { get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, words } from "../core/format.js";
import { button, segments } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { heading } from "../ui/layout.js";
import { empty, withCode } from "../ui/notices.js";
import { pagedList } from "../ui/table.js";

const FAILURES = ["ingest_failed", "source_failed", "backup_incomplete", "index_lost"];
export const PROBLEMS = [...FAILURES, "outage"];
const KINDS = {
  failures: FAILURES,
  outages: ["outage", "outage_ended"],
  finished: ["ingest_complete"],
};
const TABS = [["", "All"], ...Object.keys(KINDS).map((name) => [name, words(name)])];

export function notificationsPage(visit) {
  const { query, signal } = visit;

  async function markRead(ids) {
    await send("POST", "notifications/read", { ids });
    dispatchEvent(new Event("counts"));
    await update();
  }

  function row({ id, kind, message, job_id, read, created_at }) {
    const tone = FAILURES.includes(kind) ? "bad" : kind === "outage" ? "warn" : "good";
    const job = job_id && [" · ", h("a", { href: link("jobs", job_id) }, "See the job")];
    const text = h(
      "div",
      h(read ? "p.muted" : "p.unread", withCode(message)),
      h("p.muted", moment(created_at), job),
    );
    const mark = button("Mark read", () => markRead([id]), { look: "quiet.small" });
    return h(`li.${tone}`, { "data-key": id }, icon(tone), text, !read && mark);
  }

  const load = (window) => get("notifications", { kind: KINDS[query.kind], ...window }, signal);
  const [list, update] = pagedList(visit, load, ({ items }) => {
    if (items.length) return h("ul.card.notifications", items.map(row));
    return empty(
      "bell",
      "Nothing to report",
      "Finished documents, failures and outages are noted here.",
    );
  });
  const all = button("Mark all as read", () => markRead(), { symbol: "good" });
  const kinds = segments("Kind", TABS, query.kind ?? "", (kind) => update({ kind }));
  return h("div.page", heading("Notifications", null, all), kinds, list);
}
