// Who did what.

import { link } from "../core/address.js";
import { get, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, words } from "../core/format.js";
import { download, filterBox, select } from "../ui/controls.js";
import { heading } from "../ui/layout.js";
import { empty } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";

const ACTIONS = [
  "signed_in",
  "signed_out",
  "refused",
  "read",
  "added",
  "changed",
  "deleted",
  "changed_access",
];
const PAGES = { document: "documents", job: "jobs" };
const COLUMNS = [
  ["What", what, "lead"],
  ["Who", (entry) => h("span", { title: entry.caller }, entry.caller_name), "wrap"],
  ["Knowledge base", (entry) => entry.kb_name, "wide"],
  ["When", (entry) => moment(entry.at), "figure"],
];

export function auditPage(visit) {
  const { query, signal } = visit;
  const filters = () => ({ caller: query.caller, action: query.action, target: query.target });
  const csv = download("Export", "");
  const load = (window) => {
    csv.href = url("admin/audit", { ...filters(), format: "csv" });
    return get("admin/audit", { ...filters(), ...window }, signal);
  };
  const [list, update] = pagedList(visit, load, ({ items }) =>
    items.length
      ? table(COLUMNS, items, "id")
      : empty("clock", "Nothing fits", "A name or an id must be whole."),
  );
  const actions = [["", "Any action"], ...ACTIONS.map((action) => [action, words(action)])];
  const tools = h(
    "div.row.toolbar",
    filterBox("Who, by name or id", query.caller, (caller) => update({ caller })),
    filterBox("What, by id", query.target, (target) => update({ target })),
    select("Action", actions, query.action, (action) => update({ action })),
  );
  return h(
    "div.page",
    heading("Audit", "It holds ids, and no text of any document.", csv),
    tools,
    list,
  );
}

function what({ action, kind, target, detail }) {
  const page = action !== "deleted" && PAGES[kind];
  const said = Object.entries(detail ?? {}).map(([name, value]) => `${name}: ${value}`);
  return [
    h("strong", `${words(action)}: ${kind.replaceAll("_", " ")}`),
    h(
      "p.muted.names",
      page ? h("a", { href: link(page, target) }, target) : target,
      said.map((it) => ` · ${it}`),
    ),
  ];
}
