// The system at a glance.

import { link, remember } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { duration, moment, number } from "../core/format.js";
import { segments } from "../ui/controls.js";
import { card, heading } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import { charts } from "./chart.js";
import { health } from "./health.js";
import { tallied } from "./job-parts.js";
import { sumOf } from "./jobs.js";

const PERIODS = [
  [1, "Hour"],
  [6, "6 hours"],
  [24, "Day"],
  [168, "Week"],
];
const figure = (title, name, look = "") => [
  title,
  (queue) => number(queue[name]),
  `figure ${look}`,
];
const QUEUES = [
  ["Queue", (queue) => queue.queue, "lead"],
  figure("Due", "waiting"),
  figure("Running", "running"),
  figure("Delayed", "delayed", "wide"),
  figure("Parked", "parked", "wide"),
  figure("Abandoned", "abandoned", "wide"),
  [
    "Longest wait",
    (queue) => (queue.waiting ? duration(queue.oldest_waiting_seconds) : "–"),
    "figure wide",
  ],
];
const WORKERS = [
  [
    "Worker",
    (worker) => [h("strong", worker.name), h("p.muted", worker.queues.join(", "))],
    "lead",
  ],
  ["Last seen", (worker) => moment(worker.seen_at), "figure"],
];

export function overviewPage({ query, signal }) {
  let hours = PERIODS.find(([value]) => `${value}` === query.hours)?.[0] ?? 1;

  const loadQueues = () => get("admin/queues", { hours: 0.001 }, signal); // with no history

  async function loadTotals() {
    const [all, jobs, dead] = await Promise.all([
      get("tasks/summary", {}, signal),
      get("tasks/summary", { since: Date.now() / 1000 - 86400 }, signal),
      get("admin/dead-letters/summary", {}, signal),
    ]);
    return { now: tallied(all.items), causes: jobs.items, dead: sumOf(dead.items) };
  }

  async function loadPast() {
    const { history } = await get("admin/queues", { hours }, signal);
    return { history, hours, end: Math.ceil(Date.now() / 60000) * 60 };
  }

  const [totals] = live(signal, loadTotals, tiles, 3);
  const [work] = live(signal, loadQueues, tables, 3);
  const [past, refreshPast] = live(signal, loadPast, charts, 30);
  const period = segments("Period", PERIODS, hours, (chosen) => {
    hours = chosen;
    remember({ hours });
    refreshPast();
  });
  return h(
    "div.page",
    heading("Overview"),
    health(signal),
    totals,
    card("Activity", past, period),
    work,
  );
}

function tables({ queues, workers }) {
  return [table(QUEUES, queues, "queue"), workers.length > 0 && table(WORKERS, workers, "name")];
}

function tiles({ now, causes, dead }) {
  const { done, failed } = tallied(causes);
  const jobs = (filter) => link("jobs", null, filter);
  const tile = (label, value, href, tone) => {
    return h(
      tone && value ? `a.card.tile.${tone}` : "a.card.tile",
      { href },
      h("span.muted", label),
      h("span.big", number(value)),
    );
  };
  return h(
    "div.tiles",
    tile("Waiting", now.waiting, jobs({ activity: "waiting" })),
    tile("Running", now.running, jobs({ activity: "running" })),
    tile("Retrying", now.retrying, jobs({ activity: "retrying" }), "warn"),
    tile("Done in 24 h", done, jobs({ activity: "done", hours: 24 })),
    tile("Failed in 24 h", failed, jobs({ activity: "failed", hours: 24 }), "bad"),
    tile("Dead letters", dead, link("dead-letters"), "bad"),
  );
}
