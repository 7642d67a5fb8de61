// Start the console, and show the page that the address names.

import { address, link, noteAddress } from "./core/address.js";
import { get } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { watchPresence } from "./core/presence.js";
import { loadBases, mayAnywhere, session } from "./core/session.js";
import { acceptDrops } from "./documents/adding.js";
import { PAGES } from "./pages.js";
import { brand, sidebar } from "./sidebar.js";
import { resumeVisit, signInPage } from "./sign-in.js";
import { button } from "./ui/controls.js";
import { empty, fault, toast, toasts } from "./ui/notices.js";

const main = h("main", { tabindex: -1 });
let visit;

/** A page stops its timers and requests when its `signal` says that the user has left. */
function showPage() {
  visit?.abort();
  visit = new AbortController();
  const { page: name, id, query } = address();
  const page = PAGES.get(name);
  document.title = `${page?.title ?? "Not found"} · Eagle-RAG`;
  if (!page) fill(main, deadEnd("There is no such page", "Its address may be misspelt."));
  else if (!mayAnywhere(page.role))
    fill(main, deadEnd("You cannot open this page", "It is for admins."));
  else fill(main, ((id && page.detail) || page.draw)({ id, query, signal: visit.signal }));
  noteAddress();
  scrollTo(0, 0);
  // On a touch screen, focus in a field would cover the page with the keyboard.
  const first = matchMedia("(hover: hover)").matches && main.querySelector("[data-first]");
  const target = first instanceof HTMLElement ? first : main;
  if (document.activeElement.localName !== "select") target.focus({ preventScroll: true });
}

function deadEnd(title, explanation) {
  const home = h("a.button", { href: link("ask") }, "Ask a question");
  return h("div.page", h("h1.unseen", title), empty("info", title, explanation, home));
}

async function start() {
  const doorway = await get("console/caller");
  session.caller = doorway.caller;
  if (!session.caller) return fill(document.body, signInPage(doorway));
  watchPresence();
  resumeVisit();
  // Without the list, health and logs must still open.
  await loadBases().catch((error) => toast("bad", error.message));
  const skip = button("Skip to the content", () => main.focus(), { look: "skip" });
  fill(document.body, skip, sidebar(), main, toasts);
  acceptDrops();
  addEventListener("hashchange", () => {
    dispatchEvent(new Event("navigated")); // dialogs close, before the new page can open its own
    showPage();
  });
  showPage();
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
start().catch((error) => {
  const again = button("Try again", () => location.reload(), { symbol: "retry" });
  fill(document.body, h("main.gate", h("h1", brand()), h("div.card.stack", fault(error), again)));
});
