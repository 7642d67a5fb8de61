// A part of a page that keeps itself up to date.

import { unreachable } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { connection } from "../core/presence.js";
import { fault } from "./notices.js";

/**
 * Call `load` every `seconds`, and `draw` whenever it gives something new. While it fails, the
 * last drawing stays under the error, but for its `.perishable` parts.
 * @returns {[HTMLElement, () => Promise<void>]} The element, and a function that loads at once.
 */
export function live(signal, load, draw, seconds = 2) {
  const problem = h("div.problem");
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
    complain(error);
    if (!error && JSON.stringify(data) !== drawn) {
      drawn = JSON.stringify(data);
      refill(content, draw(data));
    }
    // A slow server is asked less often, and a hidden tab does not ask at all.
    const wait = Math.max(seconds * 1000, 5 * (performance.now() - began));
    timer = setTimeout(() => document.hidden || refresh(), Math.min(wait, 60000));
  }

  function complain(error) {
    if (error?.message !== complaint) fill(problem, error && fault(error));
    complaint = error?.message;
    if (error?.code === "not_found") drawn = null;
    if (error && !drawn) fill(content);
  }

  document.addEventListener("visibilitychange", () => document.hidden || refresh(), { signal });
  const reconnect = () => (connection.isLost ? complain(unreachable()) : refresh());
  addEventListener("connection", reconnect, { signal });
  refresh();
  return [h("div.stack", problem, content), refresh];
}
