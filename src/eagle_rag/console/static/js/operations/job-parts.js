// How a job is named and shown, in lists and on its own page.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { moment, number, partName, words } from "../core/format.js";
import { badge, withCode } from "../ui/notices.js";

export const ACTIVITIES = {
  waiting: { tone: "idle", label: "Waiting" },
  running: { tone: "busy", label: "Running" },
  retrying: { tone: "warn", label: "Retrying" },
  done: { tone: "good", label: "Done" },
  failed: { tone: "bad", label: "Failed" },
  cancelled: { tone: "idle", label: "Cancelled" },
};
export const STAGES = { RENDERING: "Reading", EMBEDDING: "Embedding", INDEXING: "Indexing" };
const ENDS = { RETRYING: "retrying", SUCCESS: "done", FAILED: "failed" };

/** The number of jobs in each activity, from the server's counts by state and cause. */
export function tallied(causes) {
  const tally = Object.fromEntries(Object.keys(ACTIVITIES).map((activity) => [activity, 0]));
  for (const { state, code, count, running } of causes) {
    tally[code === "cancelled" ? code : (ENDS[state] ?? "waiting")] += count - running;
    tally.running += running;
  }
  return tally;
}

export const hasEnded = (job) => job.state === "SUCCESS" || job.state === "FAILED";

const KINDS = {
  ingest: "A version that was replaced or deleted",
  purge: "Erase a version that was replaced or deleted",
  label: "Index a new name",
  unlabel: "Forget an old name",
  sync: "Run a source",
};

export const jobName = (job) => job.name ?? KINDS[job.kind] ?? words(job.kind);

export function stateBadge({ activity, state, kind, parked_on }) {
  const { tone, label } = ACTIVITIES[activity];
  const stage = activity === "running" && kind === "ingest" && STAGES[state];
  return badge(tone, parked_on ? "Parked" : stage || label);
}

export function jobCell(job) {
  const name = h("a.name", { href: link("jobs", job.job_id) }, jobName(job));
  const kind = job.name && job.kind !== "ingest" && h("span.tag", job.kind);
  return [h("div.row", name, kind), job.error && h("p.reason", setback(job)), progress(job)];
}

/** The fault that a job has met, and what it does next. */
export function setback({ error, parked_on, state, due_at }) {
  const next = parked_on
    ? `It resumes by itself when the ${partName(parked_on).toLowerCase()} is back.`
    : state === "RETRYING" && !!due_at && ["Next try: ", moment(due_at), "."];
  return [withCode(error.message), " ", next];
}

export function progress(job) {
  if (hasEnded(job) || !job.total) return null;
  const bar = h("progress", {
    value: job.done,
    max: job.total,
    "aria-label": "Progress of this step",
  });
  return h("div.row.tight.muted", bar, `${number(job.done)} of ${number(job.total)}`);
}
