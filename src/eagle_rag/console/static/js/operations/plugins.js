// Which plugins are loaded, and which failed.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { words } from "../core/format.js";
import { card, facts, heading } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { badge, banner, empty, withCode } from "../ui/notices.js";

const LABELS = {
  provides_specialized_collections: "Collections",
  provides_mcp_tools: "MCP tools",
  milvus_db_name: "Milvus database",
};

export function pluginsPage({ signal }) {
  const [content] = live(signal, () => get("health/plugins", {}, signal), draw, 10);
  const about = withCode(
    "They add parsers, models and tools. The setting `plugins.enabled` chooses them.",
  );
  return h("div.page", heading("Plugins", about), content);
}

function draw({ manifests, failures, workers_that_differ }) {
  const failed = Object.entries(failures).map(([name, why]) =>
    banner("bad", h("strong", `${name} did not load: `), withCode(why)),
  );
  const differing = workers_that_differ.map(({ name, plugins }) => {
    const own =
      Object.entries(plugins)
        .map((pair) => pair.join(" "))
        .join(", ") || "none";
    return banner(
      "warn",
      h("strong", `The worker ${name} has other plugins: `),
      `${own}. Restart it with the server's settings.`,
    );
  });
  const none =
    !manifests.length &&
    !failed.length &&
    empty("plug", "No plugins are loaded", "Everything built in works without them.");
  return [failed, differing, manifests.map(pluginCard), none];
}

function pluginCard({ name, ...manifest }) {
  const shown = (value) =>
    Array.isArray(value)
      ? value.join(", ")
      : value && typeof value === "object"
        ? JSON.stringify(value)
        : value && `${value}`;
  const pairs = Object.entries(manifest).map(([key, value]) => [
    LABELS[key] ?? words(key),
    shown(value),
  ]);
  return card(name, facts(pairs), badge("good", "Loaded"));
}
