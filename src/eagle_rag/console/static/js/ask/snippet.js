// The part of a passage that fits a search best, with the search's words marked.

import { h } from "../core/dom.js";

const [LENGTH, LEAD] = [260, 60];
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const wordsOf = (text) => [...segmenter.segment(text)].filter((piece) => piece.isWordLike);

export function snippet(hit, query) {
  const text = oneLine(hit);
  const words = wordsOf(text);
  const found = words.filter(matcher(query));
  const near = (word) =>
    found.filter(({ index }) => index >= word.index && index < word.index + LENGTH - LEAD);
  const variety = (word) => new Set(near(word).map(({ segment }) => segment.toLowerCase())).size;
  const best = found.reduce((a, b) => (variety(b) > variety(a) ? b : a), found[0]);
  const from = Math.min((best?.index ?? 0) - LEAD, text.length - LENGTH);
  const start = from > 0 ? (words.find(({ index }) => index >= from)?.index ?? from) : 0;
  const end = words.find(({ index }) => index > start + LENGTH)?.index ?? text.length;

  const pieces = [];
  if (start) pieces.push("… ");
  let at = start;
  for (const { index, segment } of found.filter(({ index }) => index >= start && index < end)) {
    pieces.push(text.slice(at, index), h("mark", segment));
    at = index + segment.length;
  }
  return [pieces, text.slice(at, end), end < text.length && "…"];
}

/** Without the headings, which stand above the snippet, and with dots for a table's rules. */
function oneLine({ text, section }) {
  const headings = section.split(" > ");
  const body = text.split("\n\n").filter((paragraph) => !headings.includes(paragraph));
  return (body.join("\n") || text)
    .replace(/^\|[ |:-]+\|$/gm, "")
    .replace(/\s+/g, " ")
    .replace(/ ?(?:\| ?)+/g, " · ")
    .replace(/^ · | · $/g, "");
}

/** A word fits if it begins as one of the query's does: "inspected" fits "inspection". */
function matcher(query) {
  const all = wordsOf(query).map(({ segment }) => segment.toLowerCase());
  const telling = all.filter((word) => !/^[a-z]{1,3}$/.test(word)); // not "the" or "of"
  const asked = telling.length && all.length > 3 ? telling : all;
  const stem = (word) => word.slice(0, Math.max(4, word.length - 3));
  const fits = (word, own) =>
    /^\p{L}{4,}$/u.test(own) ? word.startsWith(stem(own)) : [own, `${own}s`].includes(word);
  return ({ segment }) => asked.some((own) => fits(segment.toLowerCase(), own));
}
