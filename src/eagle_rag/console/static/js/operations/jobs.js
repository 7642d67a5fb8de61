// All jobs, by state.

import { get, send, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, duration, moment, number } from "../core/format.js";
import { mayAnywhere } from "../core/session.js";
import { button, segments, select } from "../ui/controls.js";
import { heading } from "../ui/layout.js";
import { empty, toast } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { ACTIVITIES, hasEnded, jobCell, stateBadge, tallied } from "./job-parts.js";

const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last day"],
  ["168", "Last week"],
];
const COLUMNS = [
  ["Job", jobCell, "lead"],
  ["State", stateBadge],
  ["Knowledge base", (job) => job.kb_name, "wide"],
  [
    "Took",
    (job) => (hasEnded(job) ? duration(job.updated_at - job.created_at) : "–"),
    "wide figure",
  ],
  ["Updated", (job) => moment(job.updated_at), "wide figure"],
];

export const sumOf = (causes) => causes.reduce((sum, cause) => sum + cause.count, 0);

export function jobsPage(visit) {
  const { query, signal } = visit;
  const since = () => (query.hours ? Date.now() / 1000 - query.hours * 3600 : null);
  const filter = () => ({ activity: query.activity, code: query.code, since: since() });

  async function load(window) {
    const [jobs, summary] = await Promise.all([
      get("tasks", { ...filter(), ...window }, signal),
      get("tasks/summary", { since: since() }, signal),
    ]);
    return { ...jobs, causes: summary.items };
  }

  function activities(causes) {
    const tally = { "": sumOf(causes), ...tallied(causes) };
    const tabs = Object.entries(tally).map(([name, jobs]) => [
      name,
      ACTIVITIES[name]?.label ?? "All",
      h("span.tally", number(jobs)),
    ]);
    const choose = (activity) => update({ activity, code: null });
    return segments("State", tabs, query.activity ?? "", choose);
  }

  function failures(causes, total) {
    const failed = causes.filter(({ state, code }) => state === "FAILED" && code !== "cancelled");
    const each = failed.map(({ code, count }) => [code, code, h("span.tally", number(count))]);
    const retry = async () => {
      const reply = await send("POST", url("tasks/retry", filter()));
      toast("good", `${count(reply.count, "job")} will run again.`);
      await update();
    };
    return (
      failed.length > 0 &&
      h(
        "div.row.spread",
        segments("Cause", [["", "Any cause"], ...each], query.code ?? "", (code) =>
          update({ code }),
        ),
        mayAnywhere("write") &&
          total > 0 &&
          button(`Retry ${count(total, "job")}`, retry, { symbol: "retry" }),
      )
    );
  }

  const [list, update] = pagedList(visit, load, ({ items, total, causes }) => [
    activities(causes),
    query.activity === "failed" && failures(causes, total),
    total
      ? table(COLUMNS, items, "job_id")
      : empty("list", "No jobs here", "Each document that is added gets a job."),
  ]);
  const period = select("Period", PERIODS, query.hours, (hours) => update({ hours }));
  return h(
    "div.page",
    heading("Jobs", "The work on every knowledge base, the newest first.", period),
    list,
  );
}
