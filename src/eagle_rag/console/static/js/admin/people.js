// The people who have signed in, and the groups that they and the keys are in.

import { link } from "../core/address.js";
import { get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, number, someOf } from "../core/format.js";
import { members } from "../documents/readers.js";
import { button } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading, tagList } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { empty } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";

const GROUPS = [
  [
    "Group",
    ({ group, names }) => [h("strong.name", group), h("p.muted", someOf(names, 12))],
    "lead",
  ],
  ["Members", ({ names }) => number(names.length), "figure"],
];

export function peoplePage(visit) {
  const ending = (person) =>
    button("Sign out", () => signOut(person).then(() => update()), {
      look: "small",
      "aria-label": `Sign out ${person.name}`,
    });
  const columns = [
    ["Person", nameCell, "lead"],
    [
      "Signed in",
      ({ signed_in_at }) => (signed_in_at ? moment(signed_in_at) : "By an agent"),
      "wide figure",
    ],
    ["Sessions", ({ sessions }) => number(sessions), "wide figure"],
    ["Actions", ending, "actions"],
  ];
  const load = (window) => get("admin/people", window, visit.signal);
  const [people, update] = pagedList(visit, load, ({ items }) => {
    if (items.length) return table(columns, items, "id");
    const how =
      "They appear here once they sign in with a company account, which the setting `sign_in.issuer` turns on.";
    return empty("people", "No people yet", how);
  });
  const [groups] = live(visit.signal, () => members(visit.signal), groupTable, 30);
  const about =
    "A person's groups come from the provider at each sign-in. A key's are given when it is made.";
  return h("div.page", heading("People", about), people, groups);
}

function nameCell({ id, name, email, groups }) {
  const trail = h("a.name", { href: link("audit", null, { caller: id }) }, name);
  return [h("div.row", trail, tagList(groups)), h("p.muted.names", email && `${email} · `, id)];
}

function groupTable(all) {
  const pairs = all.flatMap(({ name, groups }) => groups.map((group) => ({ group, name })));
  const groups = [...Map.groupBy(pairs, ({ group }) => group)].map(([group, own]) => ({
    group,
    names: own.map(({ name }) => name),
  }));
  return (
    groups.length > 0 &&
    table(
      GROUPS,
      groups.sort((a, b) => a.group.localeCompare(b.group)),
      "group",
    )
  );
}

function signOut({ id, name }) {
  const body = h(
    "p",
    "Their sessions end, and their agents' tokens are refused. They can sign in again.",
  );
  const act = () => send("POST", "admin/people/sign-out", { id });
  return dialog({ title: `Sign out ${name}?`, body, confirm: "Sign out", danger: true, act });
}
