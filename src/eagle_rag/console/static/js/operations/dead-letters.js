// Jobs that ran out of retries, grouped by cause.

import { get, path, send, url } from "../core/api.js";
import { h } from "../core/dom.js";
import { count, moment, number } from "../core/format.js";
import { button } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { empty, toast, withCode } from "../ui/notices.js";
import { pagedList, table } from "../ui/table.js";
import { jobCell } from "./job-parts.js";

const ROUTE = "admin/dead-letters";

export function deadLettersPage(visit) {
  const { query, signal } = visit;

  async function load(window) {
    const { items: causes } = await get(`${ROUTE}/summary`, {}, signal);
    if (!causes.some(({ code }) => code === query.code)) query.code = null;
    return { ...(await get(ROUTE, { code: query.code, ...window }, signal)), causes };
  }

  async function settle(route, outcome) {
    const reply = await send("POST", route);
    toast("good", `${count(reply.count, "job")} ${outcome}.`);
    dispatchEvent(new Event("counts"));
    await update();
  }

  const replay = (route, code) => settle(url(`${route}/replay`, { code }), "will run again");
  const discard = (route, code) => settle(url(`${route}/discard`, { code }), "discarded");

  function causeCard(cause) {
    const { code } = cause;
    const confirm = () =>
      dialog({
        title: `Discard ${count(cause.count, "dead letter")}?`,
        body: h("p", "Their jobs stay failed, and can still be retried under Jobs."),
        confirm: "Discard",
        danger: true,
        act: () => discard(ROUTE, code),
      });
    const only = code === query.code;
    return h(
      "section.card.cause",
      { "data-key": code },
      h("div.big", number(cause.count)),
      h(
        "div",
        h("h2", code),
        h("p", withCode(cause.example ?? "")),
        h("p.muted", "Last seen ", moment(cause.last_at)),
      ),
      h(
        "div.row",
        button("Only these", () => update({ code: only ? null : code }), {
          look: "quiet.small",
          "aria-pressed": `${only}`,
        }),
        button(`Discard ${number(cause.count)}`, confirm, { look: "small" }),
        button(`Replay ${number(cause.count)}`, () => replay(ROUTE, code), {
          look: "small",
          symbol: "retry",
        }),
      ),
    );
  }

  function rowActions({ job_id }) {
    const route = `${ROUTE}/${path`${job_id}`}`;
    const small = (label, act, look) => button(label, () => act(route), { look });
    return h(
      "div.row.tight",
      small("Discard", discard, "quiet.small.wide"),
      small("Replay", replay, "small"),
    );
  }

  const columns = [
    ["Job", (job) => jobCell({ ...job, error: null }), "lead"],
    ["Cause", (job) => job.error?.code, "wide"],
    ["Step", (job) => job.step, "wide"],
    ["Failed", (job) => moment(job.updated_at), "wide figure"],
    ["Actions", rowActions, "actions"],
  ];
  const all = button("Replay all", () => replay(ROUTE), {
    look: "primary",
    symbol: "retry",
    hidden: true,
  });
  const [list, update] = pagedList(visit, load, ({ items, causes }) => {
    all.hidden = !causes.length;
    if (!causes.length)
      return empty(
        "good",
        "No dead letters",
        "A job that keeps failing waits here, so that it is not lost.",
      );
    return [causes.map(causeCard), table(columns, items, "job_id")];
  });
  const about = "Jobs that ran out of retries. Mend the cause, then replay them.";
  return h("div.page", heading("Dead letters", about, all), list);
}
