// Saved conversations: the latest in the menu, and all of them on a page.

import { address, forgetAddresses, link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h, refill } from "../core/dom.js";
import { moment } from "../core/format.js";
import { download, filterBox, iconButton, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { empty } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";

const RECENT = 4;
const route = ({ conversation_id }) => path`conversations/${conversation_id}`;
const titleOf = ({ title }) => title || "Untitled";

export function recentConversations() {
  const element = h("div.recent");
  let items = [];

  function draw() {
    const { page, id } = address();
    const line = (href, isOpen, text) =>
      h("a", { href, "aria-current": isOpen && "page" }, h("span.clip", { dir: "auto" }, text));
    const lines = items.map((item) =>
      line(link("ask", item.conversation_id), item.conversation_id === id, titleOf(item)),
    );
    const all = line(link("conversations"), page === "conversations", "All conversations…");
    refill(element, items.length > 0 && [h("p", "Conversations"), lines, all]);
  }

  async function load() {
    // The open page reports an outage.
    ({ items } = await get("conversations", { limit: RECENT }).catch(() => ({ items })));
    draw();
  }

  addEventListener("conversations", load);
  addEventListener("address", draw);
  load();
  return element;
}

export function conversationsPage(visit) {
  const { query, signal } = visit;
  const changed = () => {
    dispatchEvent(new Event("conversations"));
    return update();
  };
  const name = (item) => h("a.name", { href: link("ask", item.conversation_id) }, titleOf(item));
  const actions = (item) =>
    h(
      "div.row.tight",
      download("Export", `${route(item)}/markdown`, "quiet small wide"),
      iconButton("pen", `Rename ${titleOf(item)}`, () => rename(item).then(changed)),
      iconButton("trash", `Delete ${titleOf(item)}`, () => remove(item).then(changed)),
    );
  const columns = [
    ["Title", name, "lead"],
    ["Last used", (item) => moment(item.updated_at), "wide figure"],
    ["Actions", actions, "actions"],
  ];
  const load = (window) => get("conversations", { search: query.q, ...window }, signal);
  const [list, update] = pagedList(visit, load, ({ items }) => {
    if (items.length) return table(columns, items, "conversation_id");
    return empty(
      "ask",
      "No conversations here",
      query.q ? "Try other words." : "Each is saved as you ask.",
    );
  });
  const filter = filterBox("Search questions and answers", query.q, (q) => update({ q }));
  const about = "Only you can see them, but for the answers that you rate.";
  return h("div.page", heading("Conversations", about), h("div.row.toolbar", filter), list);
}

function rename(item) {
  const body = textField("Title", "title", { required: true, value: item.title });
  const act = ({ title }) => send("PATCH", route(item), { title });
  return dialog({ title: "Rename", body, confirm: "Save", act });
}

function remove(item) {
  const body = h("p", h("strong", titleOf(item)), " will be gone. This cannot be undone.");
  const act = () => send("DELETE", route(item)).then(forgetAddresses);
  return dialog({ title: "Delete this conversation?", body, confirm: "Delete", danger: true, act });
}
