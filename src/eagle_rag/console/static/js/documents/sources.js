// Sources: the places that a knowledge base is kept in step with.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, duration, moment, number } from "../core/format.js";
import { may } from "../core/session.js";
import { button, checkField, iconButton } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { badge, empty, withCode } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { sourceForm } from "./source-form.js";

const STATES = {
  new: ["idle", "New"],
  ok: ["good", "In step"],
  running: ["busy", "Running"],
  failing: ["bad", "Failing"],
  stale: ["warn", "Overdue"],
  paused: ["idle", "Paused"],
};
// How the server says that removals wait for someone's word.
const HELD = /(?:, )?sync with --(?:yes|allow-empty)(?: \(.*?\))?(?:; add --dry-run to list them)?/;
const route = ({ source_id }) => path`sources/${source_id}`;

export function sourcesPage(visit) {
  const changed = () => update();
  const columns = [
    [
      "Source",
      (source) => [about(source), may("write", source.kb_name) && actions(source, changed)],
      "lead",
    ],
    ["State", ({ state }) => badge(STATES[state][0], STATES[state][1])],
    ["Documents", ({ files }) => number(files), "wide figure"],
    [
      "Last good run",
      ({ last_good_at }) => (last_good_at ? moment(last_good_at) : "–"),
      "wide figure",
    ],
  ];
  const load = (window) => get("sources", window, visit.signal);
  const [list, update] = pagedList(visit, load, ({ items }) => {
    if (items.length) return table(columns, items, "source_id");
    const kinds =
      "A web site, WebDAV or Nextcloud, a git repository, a mailbox, a bucket or a folder.";
    return empty("cloud", "No sources yet", kinds);
  });
  const add =
    may("write") &&
    button("Add a source", () => sourceForm().then(changed), { look: "primary", symbol: "plus" });
  const explanation = "What is added, changed or deleted there, follows here.";
  return h("div.page", heading("Sources", explanation, add), list);
}

function about({ address, kb_name, every, due_at, job_id, error, problems, readers }) {
  const said = (text) => h("p.reason", withCode(text.replace(HELD, ", choose “Run and remove”")));
  return [
    h("strong.name", address),
    h(
      "p.muted",
      `Into ${kb_name}`,
      readers && `, for ${readers.join(", ")}`,
      every ? `, every ${duration(every)}.` : ".",
      due_at && [" Next run: ", moment(due_at), "."],
      job_id && [" ", h("a", { href: link("jobs", job_id) }, "See its job")],
    ),
    [error, ...problems.slice(0, 3)].filter(Boolean).map(said),
  ];
}

function actions(source, changed) {
  const small = (label, act) => button(label, () => act().then(changed), { look: "small" });
  const post = (verb) => () => send("POST", `${route(source)}/${verb}`);
  const isHeld = [source.error, ...source.problems].some((text) => HELD.test(text ?? ""));
  const isPaused = source.state === "paused";
  return h(
    "div.row.source-actions",
    source.saved_by && [
      small("Run now", post("run")),
      isHeld && small("Run and remove", () => confirmRemovals(source)),
      (source.every || isPaused) &&
        small(isPaused ? "Resume" : "Pause", post(isPaused ? "resume" : "pause")),
    ],
    small("Edit", () => sourceForm(source)),
    iconButton("trash", `Remove ${source.address}`, () => remove(source).then(changed)),
  );
}

function confirmRemovals(source) {
  const body = h(
    "p",
    `Documents that ${source.address} no longer has will be deleted, however many they are.`,
  );
  const act = () => send("POST", `${route(source)}/run`, { confirm: true, allow_empty: true });
  return dialog({ title: "Make the removals?", body, confirm: "Remove them", danger: true, act });
}

function remove(source) {
  const body = [
    h(
      "p.names",
      h("strong", source.address),
      " will no longer be followed. Nothing there changes.",
    ),
    checkField(`Also delete its ${count(source.files, "document")} here`, "documents"),
  ];
  const act = ({ documents }) => send("DELETE", `${route(source)}?delete_documents=${!!documents}`);
  return dialog({ title: "Remove this source?", body, confirm: "Remove", danger: true, act });
}
