// A part of a page that keeps itself up to date.

import { fill, h, refill } from "../core/dom.js";
import { fault } from "./notices.js";

/**
 * Call `load` every `seconds`, and `draw` whenever it gives something new. While it fails, the
 * last drawing stays under the error. Returns the element, and a function that loads at once.
 */
export function live(signal, load, draw, seconds = 2) {
  const problem = h("div");
  const content = h("div.stack", h("div.loading", { role: "status" }, "Loading…"));
  let timer, drawn, complaint;
  let latest = 0;

  async function refresh() {
    if (signal.aborted) return;
    clearTimeout(timer);
    const [turn, began] = [++latest, performance.now()];
    const { data, error } = await load().then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (signal.aborted || turn !== latest) return;
    if (error?.message !== complaint) fill(problem, error && fault(error));
    complaint = error?.message;
    if (error?.code === "not_found") return fill(content);
    if (error && !drawn) fill(content);
    if (!error && JSON.stringify(data) !== drawn) {
      drawn = JSON.stringify(data);
      refill(content, draw(data));
    }
    // A slow server is asked less often, and a hidden tab does not ask at all.
    const wait = Math.max(seconds * 1000, 5 * (performance.now() - began));
    timer = setTimeout(() => document.hidden || refresh(), Math.min(wait, 60000));
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  refresh();
  return [h("div.stack", problem, content), refresh];
}
