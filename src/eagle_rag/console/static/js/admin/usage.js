// Requests and tokens, by caller.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, number } from "../core/format.js";
import { may } from "../core/session.js";
import { select } from "../ui/controls.js";
import { heading } from "../ui/layout.js";
import { empty } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";

const PERIODS = [
  ["1", "Today"],
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["365", "Last year"],
];
const COLUMNS = [
  ["Who", ({ name, caller }) => [h("strong.name", name), h("p.muted.clip", caller)], "lead"],
  ["Requests", (row) => number(row.requests), "figure"],
  ["Model calls", (row) => number(row.calls), "wide figure"],
  ["Tokens in", (row) => number(row.prompt_tokens), "wide figure"],
  ["Tokens out", (row) => number(row.completion_tokens), "figure"],
  ["Last seen", (row) => moment(row.last_at), "wide figure"],
];

export function usagePage(visit) {
  const days = () => visit.query.days ?? "30";
  const load = (window) => get("usage", { days: days(), ...window }, visit.signal);
  const [list, update] = pagedList(visit, load, ({ items }) =>
    items.length
      ? table(COLUMNS, items, "caller")
      : empty("chart", "Nothing yet", "Tokens are counted, and requests with a key or a sign-in."),
  );
  const period = select("Period", PERIODS, days(), (days) => update({ days }));
  const about = `${may("operator") ? "Each caller's" : "Your own"} requests, and tokens of the language model.`;
  return h("div.page", heading("Usage", about, period), list);
}
