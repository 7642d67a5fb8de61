// The operations log, as it is written.

import { events } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { clock } from "../core/format.js";
import { button, filterBox, select } from "../ui/controls.js";
import { heading } from "../ui/layout.js";
import { banner } from "../ui/notices.js";

const KEPT = 1000;
const LEVELS = [
  ["", "All levels"],
  ["WARNING ERROR CRITICAL", "Warnings and errors"],
  ["ERROR CRITICAL", "Errors"],
];
const TONES = { WARNING: "warn", ERROR: "bad", CRITICAL: "bad" };

export function logsPage({ signal }) {
  const view = h("div.card.log", {
    role: "log",
    "aria-live": "off",
    "aria-label": "Log",
    tabindex: 0,
  });
  const problem = h("div");
  const filter = { text: "", levels: "" };
  let [rows, paused, frame] = [[], false, 0];

  const fits = ({ level, element }) =>
    (!filter.levels || filter.levels.includes(level)) &&
    element.textContent.toLowerCase().includes(filter.text.toLowerCase());

  function draw() {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
    const shown = rows.filter(fits).map((row) => row.element);
    fill(
      view,
      shown.length
        ? shown
        : h("p.muted", rows.length ? "No line fits the filter." : "Nothing has been logged yet."),
    );
    if (atEnd) view.scrollTop = view.scrollHeight;
  }

  async function follow() {
    let fresh = true; // each connection begins with the earlier lines
    try {
      for await (const [, line] of events("GET", `admin/logs?tail=${KEPT}`, undefined, signal)) {
        if (fresh) [rows, fresh] = [[], false];
        fill(problem);
        if (rows.push({ level: line.level, element: logLine(line) }) > KEPT) rows.shift();
        cancelAnimationFrame(frame);
        if (!paused) frame = requestAnimationFrame(draw);
      }
    } catch (error) {
      if (signal.aborted) return;
      fill(problem, banner("warn", `${error.message} Trying again…`));
      setTimeout(follow, 3000);
    }
  }

  function togglePause(control) {
    paused = !paused;
    fill(control, paused ? "Resume" : "Pause");
    draw();
  }

  const change = (name) => (value) => {
    filter[name] = value;
    draw();
  };
  draw();
  follow();
  const tools = h(
    "div.row.toolbar",
    filterBox("Filter lines", "", change("text")),
    select("Level", LEVELS, "", change("levels")),
    button("Pause", togglePause),
  );
  return h(
    "div.page.full",
    heading("Logs", "The latest lines from the server and its workers, live."),
    tools,
    problem,
    view,
  );
}

function logLine({ at, level, message, request_id, process }) {
  const request = request_id && h("span.muted", ` [${request_id}]`);
  return h(
    "div",
    { title: process },
    h("time.muted", clock(at)),
    h(`span.level.${TONES[level] ?? "idle"}`, level),
    h("span", message, request),
  );
}
