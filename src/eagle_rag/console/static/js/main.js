// Start the console, and show the page that the address names.

import { address, link } from "./core/address.js";
import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { loadBases, may, session } from "./core/session.js";
import { acceptDrops } from "./documents/adding.js";
import { LIBRARY, OPERATIONS } from "./pages.js";
import { brand, sidebar } from "./sidebar.js";
import { signInPage } from "./sign-in.js";
import { button } from "./ui/controls.js";
import { empty, fault, toast, toasts } from "./ui/notices.js";

const PAGES = new Map(Object.entries({ ...LIBRARY, ...OPERATIONS }));
const main = h("main", { tabindex: -1 });
let visit;

/** A page stops its timers and requests when its `signal` says that the user has left. */
function showPage() {
  visit?.abort();
  visit = new AbortController();
  const { page: name, id, query } = address();
  const page = PAGES.get(name || "ask");
  document.title = `${page?.title ?? "Not found"} · Eagle-RAG`;
  if (!page) fill(main, deadEnd("There is no such page", "Its address may be misspelt."));
  else if (!may(page.role))
    fill(main, deadEnd("You cannot open this page", "It is for admins."));
  else fill(main, ((id && page.detail) || page.draw)({ id, query, signal: visit.signal }));
  scrollTo(0, 0);
  // On a touch screen, focus in a field would cover the page with the keyboard.
  const first = matchMedia("(hover: hover)").matches && main.querySelector("[data-first]");
  if (document.activeElement.localName !== "select") (first || main).focus({ preventScroll: true });
}

function deadEnd(title, explanation) {
  const home = h("a.button", { href: link("ask") }, "Ask a question");
  return h("div.page", h("h1.unseen", title), empty("info", title, explanation, home));
}

async function start() {
  const doorway = await get("console/caller");
  session.caller = doorway.caller;
  if (!session.caller) return fill(document.body, signInPage(doorway));
  // A reload forgets all that the revoked key could see, and leads to signing in.
  addEventListener("unauthorized", () => session.changingKey || location.reload());
  // Without the list, health and logs must still open.
  await loadBases().catch((error) => toast("bad", error.message));
  const skip = button("Skip to the content", () => main.focus(), { look: "skip" });
  fill(document.body, skip, sidebar(), main, toasts);
  if (may("write")) acceptDrops();
  addEventListener("hashchange", showPage);
  showPage();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
start().catch((error) => {
  const again = button("Try again", () => location.reload(), { symbol: "retry" });
  fill(document.body, h("main.gate", h("h1", brand()), h("div.card.stack", fault(error), again)));
});
