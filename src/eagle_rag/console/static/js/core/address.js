// The part of the address after "#": a page, an optional id, and the page's filters.

import { url } from "./api.js";

export function address() {
  const [route, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [page, id] = route.split("/");
  const query = Object.fromEntries(new URLSearchParams(search));
  return { page, id: id && new URLSearchParams(`id=${id}`).get("id"), query };
}

export function link(page, id, query) {
  return url(`#/${page}${id ? `/${encodeURIComponent(id)}` : ""}`, query);
}

/** Keep filters in the address, so that Back, a reload and a shared link show the same. */
export function remember(query) {
  const { page, id } = address();
  history.replaceState(null, "", link(page, id, query));
}

export const reopen = () => dispatchEvent(new HashChangeEvent("hashchange"));
