// Each part's probe, and the fix for any that is down.

import { link } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, partName, words } from "../core/format.js";
import { button } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { card } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { banner, withCode } from "../ui/notices.js";

export function health(signal) {
  const load = () => get("admin/probes", {}, signal);
  const [content, refresh] = live(signal, load, draw, 30); // rarely, as some probes call a paid service
  return card("Health", content, button("Check now", refresh, { look: "small", symbol: "retry" }));
}

function draw({ status, probes }) {
  const all = Object.entries(probes);
  const unused = all.filter(([, probe]) => probe.reason === "not configured");
  const faults = all
    .filter(([, probe]) => probe.status === "down")
    .map(([part, { reason, fix }]) => {
      const what = h(
        "p",
        h("strong", `${partName(part)} ${part.endsWith("s") ? "are" : "is"} down: `),
        withCode(reason ?? ""),
      );
      return banner(
        status === "down" ? "bad" : "warn",
        what,
        h(
          "p",
          withCode(fix ?? ""),
          part === "llm" && [" ", h("a", { href: link("model") }, "Change or test it")],
        ),
      );
    });
  return h(
    "div.stack.perishable",
    status === "up" ? banner("good", h("strong", "Everything works.")) : faults,
    h("ul.probes", all.filter((entry) => !unused.includes(entry)).map(probeTile)),
    unused.length > 0 &&
      h("p.muted", `Not set up: ${unused.map(([part]) => partName(part)).join(", ")}.`),
  );
}

function probeTile([part, { status, seconds, reason }]) {
  const tone = { up: "good", down: "bad", unknown: "info" }[status];
  const note = status === "up" ? `Up · ${duration(seconds)}` : words(status);
  return h(
    `li.${tone}`,
    { title: reason },
    icon(tone),
    h("div", h("strong", partName(part)), h("p.muted", note)),
  );
}
