// Who is signed in, and which knowledge base they are looking at.

import { forgetAddresses } from "./address.js";
import { getAll } from "./api.js";

export const session = { caller: null, bases: [], base: "default", changingKey: false };

/** In the chosen knowledge base, or in `base`. An operator is an admin of all of them. */
export function may(role, base = session.base) {
  const { roles } = session.caller;
  if (role === "operator") return roles.admin === null;
  return role === "read" || roles[role] === null || !!roles[role]?.includes(base);
}

export async function loadBases() {
  session.bases = (await getAll("knowledge_bases")).map((base) => base.name);
  // A tab keeps its own choice; a new one begins with the last that was made anywhere.
  const liked = [sessionStorage.getItem("base"), localStorage.getItem("base"), "default"];
  const known = liked.find((name) => session.bases.includes(name));
  chooseBase(known ?? session.bases[0] ?? session.caller.kb_names?.[0] ?? "default");
}

export function chooseBase(name) {
  if (name !== (sessionStorage.getItem("base") ?? name)) forgetAddresses();
  session.base = name;
  for (const storage of [sessionStorage, localStorage]) storage.setItem("base", name);
  dispatchEvent(new Event("bases"));
}

/** Whether that role holds in any knowledge base. */
export const mayAnywhere = (role) =>
  role === "operator" ? may(role) : role in session.caller.roles;
