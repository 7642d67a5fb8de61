// A document's passages in reading order, loaded a few at a time.

import { get, path } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button } from "./controls.js";
import { fault } from "./notices.js";

const STEP = 30;

/** `filter` may name a page or a section. With `around`, a chunk's id, the list begins near it. */
export function passageList(documentId, { draw, signal, filter = {}, around = "", loaded = null }) {
  const list = h("div.passages");
  const earlier = button("Show earlier text", loadEarlier, { look: "quiet", hidden: true });
  const later = button("Show more", loadLater, { look: "quiet", hidden: true });
  const route = path`documents/${documentId}/chunks`;
  const load = (offset, limit) => get(route, { ...filter, offset, limit }, signal);
  let [first, end] = [0, 0];

  async function loadEarlier() {
    const from = Math.max(0, first - STEP);
    list.prepend(...(await load(from, first - from)).items.map(draw));
    first = from;
    earlier.hidden = !first;
  }

  async function loadLater() {
    const { items, total } = await load(end, STEP);
    list.append(...items.map(draw));
    end += items.length;
    later.hidden = end >= total;
    if (!total) fill(list, h("p.muted", "No text was found here."));
  }

  async function begin() {
    if (around) first = end = Math.max(0, (await position(load, around)) - 3);
    await loadLater();
    earlier.hidden = !first;
    loaded?.(list);
  }

  begin().catch((error) => signal.aborted || fill(list, fault(error)));
  return h("div.stack", earlier, list, later);
}

/** Ids rise in reading order, so halving finds one among 100,000 in a dozen calls. */
async function position(load, chunkId) {
  let [low, high, offset] = [0, Infinity, 0];
  while (low < high) {
    const { items, total } = await load(offset, STEP);
    const index = items.findIndex((chunk) => chunk.chunk_id === chunkId);
    if (index >= 0) return offset + index;
    if (items.length && BigInt(items[0].chunk_id) < BigInt(chunkId)) low = offset + items.length;
    else high = offset;
    high = Math.min(high, total);
    offset = Math.max(low, Math.floor((low + high - STEP) / 2));
  }
  throw new Error("This passage is gone, as the document has changed.");
}
