// Make and revoke keys.

import { get, getAll, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { commaList, moment, words } from "../core/format.js";
import { loadBases, session } from "../core/session.js";
import { button, copyButton, field, options, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { badge, banner, empty } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";

const ROLES = [
  ["read", "Read: search and ask"],
  ["write", "Write: also add and delete documents"],
  ["admin", "Admin: also operate the system"],
];

const LIVES = [
  ["", "Never"],
  ["30", "In 30 days"],
  ["90", "In 90 days"],
  ["365", "In a year"],
];

const isLive = (key) => !key.revoked_at && (key.expires_at ?? Infinity) > Date.now() / 1000;
const operates = (key) => isLive(key) && key.role === "admin" && !key.kb_names;

export function keysPage(visit) {
  const isFirst = session.caller.id === "owner";
  const revocation = (key) =>
    !isLive(key)
      ? badge("idle", key.revoked_at ? "Revoked" : "Expired")
      : button("Revoke", () => revoke(key).then(() => update()), {
          look: "small.danger",
          "aria-label": `Revoke ${key.name}`,
        });
  const columns = [
    ["Name", nameCell, "lead"],
    ["Role", (key) => words(key.role)],
    [
      "Knowledge bases",
      (key) => (key.kb_names ? key.kb_names.join(", ") || "None" : "All"),
      "wide wrap",
    ],
    ["Last used", (key) => (key.last_used_at ? moment(key.last_used_at) : "Never"), "wide figure"],
    ["Actions", revocation, "actions"],
  ];
  const load = (window) => get("admin/keys", window, visit.signal);
  const [list, update] = pagedList(visit, load, ({ items }) => {
    if (items.length) return table(columns, items, "id");
    const open =
      "Anyone on this machine has full access, and nobody else has any. The first key turns on signing in.";
    return empty("key", "No keys yet", isFirst ? open : "Make one for each person or program.");
  });
  const add = button("New key", () => create(isFirst).then(() => update()), {
    look: "primary",
    symbol: "plus",
  });
  return h(
    "div.page",
    heading("Keys", "One key works in this console, the HTTP API and MCP.", add),
    list,
  );
}

const isOwn = (key) => key.id === session.caller.key_id;

/** Several keys may have one name. */
function nameCell(key) {
  const groups = key.groups.length > 0 && ` · groups: ${key.groups.join(", ")}`;
  const end = isLive(key) && key.expires_at && [" · expires ", moment(key.expires_at)];
  return [
    h("div.row", h("strong.name", key.name), isOwn(key) && h("span.tag", "You")),
    h("p.muted", h("code", key.id), " · made ", moment(key.created_at), groups, end),
  ];
}

async function create(isFirst) {
  await loadBases();
  const bases = session.bases.map((value) => h("input", { type: "checkbox", value }));
  const choices = bases.map((box) => h("label.check", box, h("span.clip", box.value)));
  const body = [
    textField("Name", "name", { required: true }, "Who or what will use it."),
    isFirst
      ? banner(
          "info",
          "The first key is your own admin key. Your conversations go with it. From then on, everyone needs a key.",
        )
      : [
          field("Role", h("select", { name: "role" }, options(ROLES))),
          h(
            "fieldset",
            h("legend", "Only these knowledge bases (choose none for all)"),
            h("div.choices", choices),
          ),
          textField(
            "Groups",
            "groups",
            {},
            "For documents that have readers. Separate them with commas.",
          ),
          field("Expires", h("select", { name: "days" }, options(LIVES))),
        ],
  ];
  /** @type {{key: string}} */
  let made;
  const act = async ({ name, role = "admin", groups = "", days = "" }) => {
    const chosen = bases.filter((box) => box.checked).map((box) => box.value);
    // The first key locks this page out until it has signed in, and must be seen whatever happens.
    session.changingKey = isFirst;
    made = await send("POST", "admin/keys", {
      name,
      role,
      kb_names: chosen.length ? chosen : null,
      groups: commaList(groups),
      expires_at: days ? Date.now() / 1000 + Number(days) * 86400 : null,
    });
  };
  await dialog({ title: "New key", body, confirm: "Make the key", act });
  session.changingKey &&= Boolean(made);
  if (!made) return;
  await Promise.allSettled([
    reveal(made.key),
    isFirst && send("POST", "session", { key: made.key }),
  ]);
  if (isFirst) location.reload();
}

function reveal(key) {
  const body = [
    h("p", "Keep it somewhere safe. It is never shown again."),
    h("div.secret", h("code", key), copyButton(key)),
  ];
  return dialog({ title: "Here is the key", body, confirm: "I have saved it", decline: null });
}

async function revoke(key) {
  const others = (await getAll("admin/keys")).filter((other) => other.id !== key.id);
  const isLast = operates(key) && !others.some(operates);
  const last =
    isLast &&
    banner(
      "bad",
      "This is the last admin key. Without it, or an admin's company account, only the command on the server can make another.",
    );
  const own =
    isOwn(key) && banner("warn", "You are signed in with this key, and will be signed out.");
  const body = [
    h("p", h("strong", key.name), ` (${key.id})`, " stops working at once. This cannot be undone."),
    own,
    last,
  ];
  const act = () => send("DELETE", path`admin/keys/${key.id}`);
  return dialog({ title: "Revoke this key?", body, confirm: "Revoke", danger: true, act });
}
