// Choose who may read a document, or the documents of a source.

import { getAll } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { linesOf } from "../core/format.js";
import { may, session } from "../core/session.js";
import { field, options } from "../ui/controls.js";

const WAYS = [
  ["all", "Everyone who may read the knowledge base"],
  ["some", "Only these, and its admins"],
];

/** With `readers` null, everyone may. */
export function readersField(readers) {
  const lines = h("textarea", { name: "readers", rows: 4 }, readers?.join("\n") ?? "");
  const add = () => {
    lines.value = `${lines.value.trim()}\n${known.value}`.trim();
    known.value = "";
  };
  const known = h("select", { "aria-label": "Add a known group or person", onchange: add });
  const hint = "One on each line, such as group:hr. A bare name is a group.";
  const list = h("div.stack", { hidden: !readers }, field("Readers", lines, hint), known);
  const onchange = ({ target }) => (list.hidden = target.value === "all");
  const way = h("select", { name: "audience", onchange }, options(WAYS, readers ? "some" : "all"));
  knownReaders().then((found) => fill(known, options([["", "Add a group or person…"], ...found])));
  return [field("Open to", way), list];
}

export function readersOf({ audience, readers }) {
  if (audience === "all") return ["everyone"];
  const named = linesOf(readers);
  if (!named.length) throw new Error("Name at least one group or person.");
  return named.map((name) => (/^(group|user|key):/i.test(name) ? name : `group:${name}`));
}

/** Everyone with a session or a key. Only an operator may list them. */
export async function members(signal) {
  const [people, keys] = await Promise.all(
    ["people", "keys"].map((kind) => getAll(`admin/${kind}`, {}, signal)),
  );
  const live = keys.filter((key) => !key.revoked_at);
  return [
    ...people,
    ...live.map((key) => ({ ...key, id: `key:${key.id}`, name: `${key.name} (key)` })),
  ];
}

async function knownReaders() {
  const self = session.caller.id === "owner" ? [] : [session.caller];
  const all = may("operator") ? await members().catch(() => self) : self;
  const groups = [...new Set(all.flatMap((member) => member.groups))].sort();
  return [
    ...groups.map((group) => [`group:${group}`, `Group ${group}`]),
    ...all.map(({ id, name }) => [id, name]),
  ];
}
