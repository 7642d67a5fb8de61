// Queue depth and throughput over time.

import { fill, h, svg } from "../core/dom.js";
import { number } from "../core/format.js";

const BARS = 60;

/** Sum the queues, then keep each bar's deepest moment, and its jobs a minute. */
function bars(history, hours, end) {
  const seconds = (hours * 3600) / BARS;
  const start = end - hours * 3600;
  const all = Array.from({ length: BARS }, (_, n) => ({
    at: start + n * seconds,
    depth: 0,
    rate: 0,
  }));
  const depths = new Map();
  for (const { at, waiting, running, parked, finished } of history) {
    const bar = all[Math.floor((at - start) / seconds)];
    if (!bar) continue;
    depths.set(at, (depths.get(at) ?? 0) + waiting + running + parked);
    bar.depth = Math.max(bar.depth, depths.get(at));
    bar.rate += (finished * 60) / seconds;
  }
  return all;
}

export function charts({ history, hours, end }) {
  const all = bars(history, hours, end);
  const weekday = hours >= 24 ? "short" : undefined;
  const time = (at) =>
    new Date(at * 1000).toLocaleString([], {
      weekday,
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    });
  return h(
    "div.charts",
    chart("Jobs in the queues", all, "depth", time),
    chart("Jobs finished a minute", all, "rate", time),
  );
}

function chart(title, all, figure, time) {
  const peak = Math.max(...all.map((bar) => bar[figure]));
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  const top = [2, 4, 6, 8, 10].map((step) => step * unit).find((value) => value >= peak);
  const resting = peak ? `Peak ${number(peak)}` : "None in this period";
  const reading = h("span.muted", resting);
  const columns = all.map((bar, x) => {
    const height = bar[figure] && Math.max(1, (100 * bar[figure]) / top);
    const onpointerenter = () => fill(reading, `${time(bar.at)} · ${number(bar[figure])}`);
    const reach = svg("rect.reach", { x, width: 1, height: 100 });
    return svg(
      "g",
      { onpointerenter },
      reach,
      svg("rect.bar", { x: x + 0.12, width: 0.76, y: 100 - height, height }),
    );
  });
  const frame = { viewBox: `0 0 ${BARS} 100`, preserveAspectRatio: "none", role: "img" };
  const rules = svg("path.rule", { d: `M0 0H${BARS}M0 50H${BARS}M0 100H${BARS}` });
  const onpointerleave = () => fill(reading, resting);
  return h(
    `figure.chart.${figure}`,
    h("figcaption.row.spread", h("strong", title), reading),
    h(
      "div.scale",
      [top, top / 2, 0].map((value) => h("span", number(value))),
    ),
    svg("svg", { ...frame, "aria-label": `${title}. ${resting}.`, onpointerleave }, rules, columns),
    h("div.times", h("span", time(all[0].at)), h("span", time(all[BARS / 2].at)), h("span", "now")),
  );
}
