// How a job is named and shown, in lists and on its own page.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { moment, number, words } from "../core/format.js";
import { badge, withCode } from "../ui/notices.js";

export const STATES = {
  PENDING: ["idle", "Waiting"],
  RENDERING: ["busy", "Reading"],
  EMBEDDING: ["busy", "Embedding"],
  INDEXING: ["busy", "Indexing"],
  RETRYING: ["warn", "Retrying"],
  SUCCESS: ["good", "Done"],
  FAILED: ["bad", "Failed"],
};

export const hasEnded = (job) => job.state === "SUCCESS" || job.state === "FAILED";

export const jobName = (job) => job.name ?? `${words(job.kind)} job`;

export const stateBadge = (job) =>
  job.parked_on ? badge("warn", "Parked") : badge(...STATES[job.state]);

export function jobCell(job) {
  const name = h("a.name", { href: link("jobs", job.job_id) }, jobName(job));
  const kind = job.name && job.kind !== "ingest" && h("span.tag", job.kind);
  return [
    h("div.row", name, kind),
    job.error && h("p.reason", withCode(job.error.message), " ", outlook(job)),
    progress(job),
  ];
}

/** What a job that has met a fault does next. */
export function outlook(job) {
  if (job.parked_on) return `It resumes by itself when ${job.parked_on} is back.`;
  return job.state === "RETRYING" && !!job.due_at && ["Next try: ", moment(job.due_at), "."];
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
