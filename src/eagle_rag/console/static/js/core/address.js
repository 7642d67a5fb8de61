// The part of the address after "#": a page, an optional id, and the page's filters.

import { url } from "./api.js";

export function address() {
  const [route, ...search] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, id] = route.split("/");
  const params = new URLSearchParams(search.join("?"));
  const query = Object.fromEntries(params);
  return {
    page: page || "ask",
    id: id && new URLSearchParams(`id=${id}`).get("id"),
    query,
    params,
  };
}

export function link(page, id, query) {
  return url(`#/${page}${id ? `/${encodeURIComponent(id)}` : ""}`, query);
}

/** Keep filters in the address, so that a reload and a shared link show the same. */
export function remember(query, id = address().id) {
  history.replaceState(history.state, "", link(address().page, id, query));
  noteAddress();
}

/** As `remember`, for a step that Back should undo. */
export function advance(query) {
  const next = link(address().page, address().id, query);
  if (next !== location.hash) history.pushState(null, "", next);
  noteAddress();
}

export function noteAddress() {
  const { page, id } = address();
  if (!id || page === "ask") sessionStorage.setItem(`last ${page}`, location.hash);
  dispatchEvent(new Event("address"));
}

/** A list with the filters that this tab last gave it; for Ask, the conversation. */
export const lastOf = (page) => sessionStorage.getItem(`last ${page}`) || link(page);

/** For when those filters belong to another knowledge base, or another person. */
export function forgetAddresses() {
  for (const key of Object.keys(sessionStorage))
    if (key.startsWith("last ")) sessionStorage.removeItem(key);
}

export const reopen = () => dispatchEvent(new HashChangeEvent("hashchange"));
