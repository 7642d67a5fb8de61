// Tables, and paging through long lists on the server.

import { remember } from "../core/address.js";
import { h } from "../core/dom.js";
import { number } from "../core/format.js";
import { iconButton } from "./controls.js";
import { live } from "./live.js";

const LIMIT = 50;

/**
 * A column is [heading, cell, classes]. `lead` takes the spare width, `wide` is hidden on a
 * phone, and `actions` hides the heading. `key` names the field that identifies a row.
 */
export function table(columns, items, key) {
  const shown = columns.filter(Boolean);
  const head = shown.map(([title, , look]) => h("th", { class: look }, h("span", title)));
  const row = (item) => shown.map(([, cell, look]) => h("td", { class: look }, cell(item)));
  const rows = items.map((item) => h("tr", { "data-key": item[key] }, row(item)));
  return h("div.table", h("table", h("thead", h("tr", head)), h("tbody", rows)));
}

/**
 * A live list whose filters and position are `query`, and are kept in the address.
 * Returns the element, and a function that changes filters or, given none, reloads.
 * @returns {[HTMLElement, (changes?: object) => Promise<void>]}
 */
export function pagedList({ query, signal }, load, draw) {
  async function loadPage() {
    const offset = Math.max(0, parseInt(query.offset) || 0);
    const listing = await load({ limit: LIMIT, offset });
    if (offset && offset >= listing.total) {
      query.offset = lastOffset(listing.total) || null; // the list shrank
      return loadPage();
    }
    return { ...listing, offset, filters: { ...query } };
  }

  function update(changes) {
    if (changes) remember(Object.assign(query, { offset: null }, changes));
    return refresh();
  }

  async function turn(offset) {
    await update({ offset: offset || null });
    scrollTo(0, 0);
  }

  const [element, refresh] = live(signal, loadPage, (found) => [draw(found), pager(found, turn)]);
  return [element, update];
}

const lastOffset = (total) => Math.max(0, Math.ceil(total / LIMIT) - 1) * LIMIT;

function pager({ offset, items, total }, turn) {
  if (total <= LIMIT) return null;
  const end = offset + items.length;
  return h(
    "nav.row.end",
    { "aria-label": "Pages of the list" },
    h("span.muted", `${number(offset + 1)}–${number(end)} of ${number(total)}`),
    iconButton("left", "Newer", () => turn(Math.max(0, offset - LIMIT)), {
      disabled: !offset,
      "data-repeats": true,
    }),
    iconButton("right", "Older", () => turn(end), { disabled: end >= total, "data-repeats": true }),
  );
}
