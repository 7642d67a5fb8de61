// Knowledge bases: separate sets of documents.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, number, size } from "../core/format.js";
import { chooseBase, loadBases, may, mayAnywhere } from "../core/session.js";
import { button, field, iconButton, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { badge, withCode } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { STATUSES } from "./status.js";

export function basesPage(visit) {
  const changed = () => Promise.all([update(), loadBases()]);
  const actions = (base) =>
    may("admin", base.name) &&
    h(
      "div.row.tight",
      iconButton("pen", `Edit ${base.name}`, () => edit(base).then(changed)),
      base.name !== "default" &&
        iconButton("trash", `Delete ${base.name}`, () => remove(base).then(changed)),
    );
  const columns = [
    ["Name", nameCell, "lead"],
    ["Status", statusCell, "wide"],
    ["Documents", (base) => number(base.documents), "figure"],
    ["Passages", (base) => number(base.chunks), "wide figure"],
    ["Size", (base) => size(base.size), "wide figure"],
    mayAnywhere("admin") && ["Actions", actions, "actions"],
  ];
  const load = (window) => get("knowledge_bases", window, visit.signal);
  const [list, update] = pagedList(visit, load, ({ items }) => table(columns, items, "name"));
  const add =
    mayAnywhere("write") &&
    button("New knowledge base", () => create().then(changed), { look: "primary", symbol: "plus" });
  const about = "Each is a separate set of documents. A key can be limited to some of them.";
  return h("div.page", heading("Knowledge bases", about, add), list);
}

function nameCell(base) {
  const open = { href: link("documents"), onclick: () => chooseBase(base.name) };
  const note = base.next_model ? `It is being rebuilt with ${base.next_model}.` : base.notice;
  return [
    h("a.name", open, base.name),
    h("p.muted", base.description),
    note && h("p.reason", withCode(note)),
  ];
}

function statusCell({ statuses }) {
  const present = Object.entries(STATUSES).filter(([status]) => statuses[status]);
  return h(
    "div.row.tight",
    present.map(([status, { tone }]) => badge(tone, `${number(statuses[status])} ${status}`)),
  );
}

function create() {
  const body = [
    textField("Name", "name", { required: true, maxlength: 64 }),
    textField("Description", "description", {}, "Optional."),
  ];
  const act = async ({ name, description }) => {
    chooseBase((await send("POST", "knowledge_bases", { name: name.trim(), description })).name);
  };
  return dialog({ title: "New knowledge base", body, confirm: "Create", act });
}

function edit({ name, description, instructions }) {
  const orders = h("textarea", { name: "instructions", rows: 4 }, instructions);
  const body = [
    textField("Description", "description", { value: description }),
    field("Instructions", orders, "For a language model that answers from it, such as a tone."),
  ];
  const act = (fields) => send("PATCH", path`knowledge_bases/${name}`, fields);
  return dialog({ title: name, body, confirm: "Save", act });
}

function remove({ name, documents }) {
  const body = [
    h(
      "p",
      h("strong", name),
      ` and its ${count(documents, "document")} will be gone. This cannot be undone.`,
    ),
    textField("Type its name to confirm", "typed", { required: true }),
  ];
  const act = ({ typed }) => {
    if (typed.trim() !== name) throw new Error(`That is not its name. Type “${name}”.`);
    dispatchEvent(new CustomEvent("deleting-base", { detail: name }));
    return send("DELETE", path`knowledge_bases/${name}`);
  };
  return dialog({
    title: "Delete this knowledge base?",
    body,
    confirm: "Delete",
    danger: true,
    act,
  });
}
