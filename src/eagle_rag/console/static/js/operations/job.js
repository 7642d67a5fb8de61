// One job, and all that happened to it.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { clock, duration, moment, number, words } from "../core/format.js";
import { may } from "../core/session.js";
import { button } from "../ui/controls.js";
import { back, card, facts, heading } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { banner, withCode } from "../ui/notices.js";
import {
  ACTIVITIES,
  STAGES,
  hasEnded,
  jobName,
  progress,
  setback,
  stateBadge,
} from "./job-parts.js";

export function jobPage({ id, signal }) {
  const action = (label, verb, look) =>
    button(label, () => send("POST", path`tasks/${id}/${verb}`).then(refresh), look);
  const actions = (job) => [
    job.document_id &&
      h("a.button", { href: link("documents", job.document_id) }, "Open the document"),
    may("write", job.kb_name) &&
      job.state === "FAILED" &&
      action("Retry", "retry", { look: "primary", symbol: "retry" }),
    may("write", job.kb_name) &&
      !hasEnded(job) &&
      job.kind !== "purge" &&
      action("Cancel the job", "cancel", { look: "danger" }),
  ];
  const [content, refresh] = live(
    signal,
    () => get(path`tasks/${id}`, {}, signal),
    (job) => [
      heading(jobName(job), null, actions(job)),
      job.error &&
        banner({ failed: "bad", cancelled: "info" }[job.activity] ?? "warn", setback(job)),
      details(job),
      card("Timeline", timeline(job)),
      job.result && card("Result", result(job.result)),
    ],
    1,
  );
  return h("div.page", back("Jobs", "jobs"), content);
}

function details(job) {
  return h(
    "div.card",
    facts([
      ["State", stateBadge(job)],
      ["Progress", progress(job)],
      ["Kind", job.kind],
      ["Step", job.step],
      ["Queue", job.queue],
      ["Failures", job.failures && number(job.failures)],
      ["Cause", job.error?.code],
      ["Knowledge base", job.kb_name],
      ["Accepted", moment(job.created_at)],
      ["ID", h("code", job.job_id)],
    ]),
  );
}

function result({ findings, ...rest }) {
  const figures = Object.entries(rest).map(([name, value]) => [words(name), JSON.stringify(value)]);
  if (!findings) return facts(figures);
  if (!findings.length) return banner("good", "Nothing is wrong.");
  const finding = ({ message, count, mended }) =>
    banner(
      mended === count ? "good" : "warn",
      withCode(message),
      ` Found: ${number(count)}. Repaired: ${number(mended)}.`,
    );
  return h("div.stack", findings.map(finding));
}

/** What a line of the log means for the time until the next. */
function meaning({ state, message }, kind) {
  if (message.startsWith("began:"))
    return { tone: "busy", label: (kind === "ingest" && STAGES[state]) || "Running" };
  if (state === "FAILED")
    return ACTIVITIES[message === "It was cancelled." ? "cancelled" : "failed"];
  return ACTIVITIES[{ SUCCESS: "done", RETRYING: "retrying" }[state] ?? "waiting"];
}

/** Each line has a bar for the time until the next, placed within the job's whole life. */
function timeline({ log, kind }) {
  const whole = log.at(-1).at - log[0].at || 1;
  const share = (seconds) => `${(100 * seconds) / whole}%`;
  return h(
    "ol.timeline",
    log.map(({ at, state, message }, n) => {
      const { tone, label } = meaning({ state, message }, kind);
      const lasted = n + 1 < log.length ? Math.max(0, log[n + 1].at - at) : null;
      const bar =
        lasted !== null &&
        h("span", { style: { marginLeft: share(at - log[0].at), width: share(lasted) } });
      return h(
        `li.${tone}`,
        h("time.muted", { title: new Date(at * 1000).toLocaleString() }, clock(at)),
        h("div", h("strong", label), h("p.muted", withCode(message))),
        h("div.span", bar),
        h("span.muted.figure", lasted !== null && duration(lasted)),
      );
    }),
  );
}
