// Who is signed in, and which knowledge base they are looking at.

import { get } from "./api.js";

export const session = { caller: null, bases: [], base: "default", changingKey: false };

/** In the chosen knowledge base, or in `base`. An operator is an admin of all of them. */
export function may(role, base = session.base) {
  const { roles } = session.caller;
  if (role === "operator") return roles.admin === null;
  return role === "read" || roles[role] === null || !!roles[role]?.includes(base);
}

export async function loadBases() {
  const { items } = await get("knowledge_bases", { limit: 500 });
  session.bases = items.map((base) => base.name);
  const liked = [localStorage.getItem("base"), "default"].find((b) => session.bases.includes(b));
  session.base = liked ?? session.bases[0] ?? session.caller.kb_names[0] ?? "default";
  dispatchEvent(new Event("bases"));
}

export function chooseBase(name) {
  session.base = name;
  localStorage.setItem("base", name);
  dispatchEvent(new Event("bases"));
}
