// Navigation. On a phone it folds into a bar with a menu.

import { recentConversations } from "./ask/conversations.js";
import { address, lastOf, link, reopen } from "./core/address.js";
import { get } from "./core/api.js";
import { aria, fill, h } from "./core/dom.js";
import { number } from "./core/format.js";
import { signOut } from "./core/presence.js";
import { chooseBase, loadBases, mayAnywhere, session } from "./core/session.js";
import { PROBLEMS } from "./operations/notifications.js";
import { ADMINISTRATION, LIBRARY, OPERATIONS } from "./pages.js";
import { field, iconButton, options } from "./ui/controls.js";
import { icon } from "./ui/icons.js";

export const brand = () =>
  h("span.brand", h("img", { src: "console/icon.svg", alt: "" }), "Eagle-RAG");

export function sidebar() {
  const links = new Map();
  const anchor = ([name, { symbol, title }]) => {
    links.set(name, h("a", { href: link(name) }, icon(symbol), title, h("span.alarm")));
    return links.get(name);
  };
  const group = (pages) =>
    Object.entries(pages)
      .filter(([, page]) => mayAnywhere(page.role))
      .map(anchor);
  const folder = (title, open, content) => h("details", { open }, h("summary", title), content);
  const unfold = (open) => aria(menu, "expanded", element.classList.toggle("unfolded", open));
  const menu = iconButton("menu", "Menu", () => unfold(), { "aria-expanded": "false" });
  const onclick = ({ target }) => target.closest("a") && unfold(false);
  const nav = h(
    "nav",
    { "aria-label": "Main", onclick },
    group(LIBRARY),
    recentConversations(),
    folder("Operations", true, group(OPERATIONS)),
    folder("Administration", false, group(ADMINISTRATION)),
  );
  const element = h(
    "header.sidebar",
    h("div.bar", brand(), menu),
    h("div.menu", baseChooser(), nav, account()),
  );

  function markCurrent() {
    const { page } = address();
    for (const [name, anchor] of links) anchor.ariaCurrent = name === page ? "page" : null;
    links.get(page)?.closest("details")?.setAttribute("open", "");
    links.get("ask").href = page === "ask" ? link("ask") : lastOf("ask");
  }

  addEventListener("address", markCurrent);
  watchCounts(links);
  return element;
}

function baseChooser() {
  const onchange = () => {
    chooseBase(chooser.value);
    const { page, query } = address();
    // A document, a conversation and a scope each belong to the knowledge base that was left.
    if (["documents", "ask", "search"].includes(page))
      history.pushState(null, "", link(page, null, { q: query.q }));
    reopen();
  };
  const chooser = h("select", { onchange });
  let drawn;
  const draw = () => {
    const names = [...new Set([...session.bases, session.base])];
    if (drawn !== JSON.stringify(names)) fill(chooser, options(names.map((name) => [name, name])));
    [drawn, chooser.value] = [JSON.stringify(names), session.base];
  };
  chooser.addEventListener("focus", () => loadBases().catch(() => {})); // others make them too
  addEventListener("bases", draw);
  draw();
  return field("Knowledge base", chooser);
}

function account() {
  const { name, role, id } = session.caller;
  const who = h(
    "div",
    h("p.clip", id !== "owner" ? name : "This machine"),
    h("p.muted", id !== "owner" ? `Role: ${role}` : "No key needed"),
  );
  return h(
    "div.account",
    who,
    iconButton("theme", "Switch light and dark", switchTheme),
    id !== "owner" && iconButton("leave", "Sign out", signOut),
  );
}

/** Choosing what the system has goes back to following the system. */
function switchTheme() {
  const { dataset } = document.documentElement;
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  dataset.theme = dataset.theme === opposite ? "" : opposite;
  localStorage.setItem("theme", dataset.theme);
}

/** Show how many things need someone's attention. */
function watchCounts(links) {
  const total = async (route, query) => (await get(route, { ...query, limit: 1 })).total;
  const counters = {
    "dead-letters": () => total("admin/dead-letters"),
    notifications: () => total("notifications", { unread: true, kind: PROBLEMS }),
  };
  async function refresh() {
    for (const [name, count] of Object.entries(counters)) {
      if (!links.has(name) || document.hidden) continue;
      const value = await count().catch(() => 0); // the open page reports an outage
      fill(links.get(name).lastChild, value > 0 && number(value));
    }
  }
  addEventListener("counts", refresh);
  setInterval(refresh, 15000);
  refresh();
}
