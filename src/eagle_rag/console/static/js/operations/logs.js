// The operations log, as it is written.

import { remember } from "../core/address.js";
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

export function logsPage({ query, signal }) {
  const view = h("div.card.log", {
    role: "log",
    "aria-live": "off",
    "aria-label": "Log",
    tabindex: 0,
  });
  const [problem, nothing] = [h("div"), h("p.muted")];
  let [unshown, isPaused, frame] = [[], false, 0];
  let rows = [];

  function sift({ level, element }) {
    const hasWords = element.textContent.toLowerCase().includes((query.q ?? "").toLowerCase());
    element.hidden = !hasWords || !(query.levels || level).includes(level);
  }

  /** Lines are only ever added, as to replace them would clear what the user has selected. */
  function draw() {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 40;
    for (const row of isPaused ? [] : unshown.splice(0)) {
      sift(row);
      view.append(row.element);
      if (rows.push(row) > KEPT) rows.shift().element.remove();
    }
    nothing.hidden = rows.some(({ element }) => !element.hidden);
    fill(nothing, rows.length ? "No line fits the filter." : "Nothing has been logged yet.");
    if (atEnd && getSelection().isCollapsed) view.scrollTop = view.scrollHeight;
  }

  async function follow() {
    let isFresh = true; // each connection begins with the earlier lines
    try {
      for await (const [, line] of events("GET", `admin/logs?tail=${KEPT}`, undefined, signal)) {
        if (isFresh) {
          [rows, unshown, isFresh] = [[], [], false];
          fill(view, nothing);
          fill(problem);
        }
        if (unshown.push({ level: line.level, element: logLine(line) }) > KEPT) unshown.shift();
        cancelAnimationFrame(frame);
        frame = requestAnimationFrame(draw);
      }
    } catch (error) {
      if (signal.aborted) return;
      fill(problem, banner("warn", `${error.message} Trying again…`));
      setTimeout(follow, 3000);
    }
  }

  function togglePause(control) {
    isPaused = !isPaused;
    fill(control, isPaused ? "Resume" : "Pause");
    draw();
  }

  const change = (name) => (value) => {
    remember(Object.assign(query, { [name]: value }));
    rows.forEach(sift);
    draw();
  };
  view.append(nothing);
  draw();
  follow();
  const tools = h(
    "div.row.toolbar",
    filterBox("Filter lines", query.q, change("q")),
    select("Level", LEVELS, query.levels, change("levels")),
    button("Pause", togglePause),
  );
  const about = "The latest lines from the server and its workers, live.";
  return h("div.page.full", heading("Logs", about), tools, problem, view);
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
