// Numbers, sizes and times, as people read them.

import { h } from "./dom.js";

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const words = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${number(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${number(seconds)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 86400
    ? `${Math.floor(seconds / 3600)} h`
    : count(Math.floor(seconds / 86400), "day");
}

export const clock = (at) => new Date(at * 1000).toLocaleTimeString([], { hourCycle: "h23" });

/** "5 min ago" or "in 2 min", which keeps itself up to date. */
export function moment(at) {
  const date = new Date(at * 1000);
  const attributes = { datetime: date.toISOString(), title: date.toLocaleString() };
  return h("time.moment", attributes, relative(date));
}

function relative(date) {
  const seconds = Math.round((Date.now() - date.getTime()) / 1000);
  if (seconds < -5) return `in ${duration(-seconds)}`;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

setInterval(() => {
  for (const time of document.querySelectorAll("time.moment")) {
    const text = relative(new Date(time.getAttribute("datetime")));
    if (time.textContent !== text) time.textContent = text;
  }
}, 5000);

/** [1, 2, 3, 7] gives "1–3, 7". */
export function ranges(numbers) {
  const runs = [];
  for (const value of numbers.toSorted((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === value - 1) runs.at(-1)[1] = value;
    else runs.push([value, value]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}

/** "page 3" or "lines 10–24", where a passage has either. */
export function position({ page, lines }) {
  if (!lines) return page ? `page ${page}` : "";
  return lines[0] === lines[1] ? `line ${lines[0]}` : `lines ${lines[0]}–${lines[1]}`;
}

export function place(source) {
  const at = position(source).replace(/^./, (letter) => letter.toUpperCase());
  return [at, source.section?.replaceAll(" > ", " › ")].filter(Boolean).join(" · ");
}

export const commaList = (text) =>
  text
    .split(/[,，]/)
    .map((item) => item.trim())
    .filter(Boolean);

const PARTS = {
  llm: "Language model",
  encoder: "Text encoder",
  visual_encoder: "Picture encoder",
  sign_in: "Company sign-in",
};

/** A part of the system, as health, caveats and parked jobs name it. */
export const partName = (part) => PARTS[part] ?? words(part);

/** "a, b, and 3 more". */
export function someOf(names, most = 5) {
  const more = names.length > most ? `, and ${number(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/** The folder that a document or a hit lies in, which tells it from its namesakes. */
export const folderOf = ({ source }) => source.split("/").slice(-3, -1).filter(Boolean).join("/");

export const linesOf = (text) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

export const hex = (bytes) => [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
