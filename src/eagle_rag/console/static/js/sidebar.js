// Navigation. On a phone it folds into a bar with a menu.

import { address, link, reopen } from "./core/address.js";
import { get, send } from "./core/api.js";
import { fill, h } from "./core/dom.js";
import { number } from "./core/format.js";
import { chooseBase, may, session } from "./core/session.js";
import { LIBRARY, OPERATIONS } from "./pages.js";
import { field, iconButton, options } from "./ui/controls.js";
import { icon } from "./ui/icons.js";

export const brand = () =>
  h("span.brand", h("img", { src: "console/icon.svg", alt: "" }), "Eagle-RAG");

export function sidebar() {
  const links = new Map();
  const group = (pages) =>
    Object.entries(pages)
      .filter(([, page]) => may(page.role))
      .map(([name, page]) => {
        links.set(
          name,
          h(
            "a",
            { href: link(name), onclick: () => unfold(false) },
            icon(page.symbol),
            page.title,
            h("span.alarm"),
          ),
        );
        return links.get(name);
      });
  const unfold = (open) => (menu.ariaExpanded = element.classList.toggle("unfolded", open));
  const menu = iconButton("menu", "Menu", () => unfold(), { "aria-expanded": "false" });
  const nav = h(
    "nav",
    { "aria-label": "Main" },
    group(LIBRARY),
    h("p", "Operations"),
    group(OPERATIONS),
  );
  const element = h(
    "header.sidebar",
    h("div.bar", brand(), menu),
    h("div.menu", baseChooser(), nav, account()),
  );

  function markCurrent() {
    for (const [name, anchor] of links)
      anchor.ariaCurrent = name === (address().page || "ask") ? "page" : null;
  }

  addEventListener("hashchange", markCurrent);
  markCurrent();
  watchCounts(links);
  return element;
}

function baseChooser() {
  const onchange = () => {
    chooseBase(chooser.value);
    const { page, id } = address();
    if (page === "documents" && id) location.hash = link("documents");
    else reopen();
  };
  const chooser = h("select", { onchange });
  const draw = () => {
    const names = [...new Set([...session.bases, session.base])];
    fill(
      chooser,
      options(
        names.map((name) => [name, name]),
        session.base,
      ),
    );
  };
  addEventListener("bases", draw);
  draw();
  return field("Knowledge base", chooser);
}

function account() {
  const { name, role, id } = session.caller;
  const signOut = () => send("DELETE", "session").then(() => location.reload());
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
  const unread = (kind) => total("notifications", { unread: true, kind });
  const counters = {
    "dead-letters": () => total("admin/dead-letters"),
    notifications: async () => (await unread("ingest_failed")) + (await unread("outage")),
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
