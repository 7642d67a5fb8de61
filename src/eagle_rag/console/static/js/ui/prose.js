// Lay out passages and answers. Nothing in them can become a link, a picture or markup.

import { h } from "../core/dom.js";

const TABLE = /((?:^\|.*\|[ \t]*(?:\n|$))+)/m;
const FENCE = /^```.*\n([^]*?)(?:^```|(?![^]))/m;
const ITEM = /^ {0,3}(?:[-*•]|(\d+)[.)]) +/;

const COLUMNS = 6; // of a wider row, only its name and the figure are shown
const FLAG = "[unsupported]";
const SENTENCES = new Intl.Segmenter(undefined, { granularity: "sentence" });

const paragraphs = (text) =>
  text
    .split(/\n\s*\n/)
    .map((block) => block.trim())
    .filter(Boolean);

/** A document's words as they stand, with what `source` quotes marked. Tables come as Markdown. */
export function passage({ text, kind, section }, source) {
  const quote = source?.quote ?? "";
  if (kind === "code") return h("pre", marked(text, [quote]));
  const quoted = quote.split(/\n|…/);
  const headings = section.split(" > ");
  const paragraph = (own) => {
    const words = marked(own, quoted);
    return h("p", headings.includes(own) ? h("strong", words) : words);
  };
  const blocks = text.split(TABLE).map((part, n) => {
    if (n % 2 === 0) return paragraphs(part).map(paragraph);
    return grid(part, (cell) => cell, quoted.map(gist), source?.row?.picked);
  });
  return h("div.prose", { dir: "auto" }, blocks);
}

/** The row that a figure was taken from, under its header. */
export function citedRow({ header, cells, picked }) {
  const filled = [...cells.keys()].filter((at) => cells[at] || header[at]);
  const isTelling = (at) => at === filled[0] || picked.includes(at);
  const used = filled.length > COLUMNS ? filled.filter(isTelling) : filled;
  const cell = (at) => h("td", picked.includes(at) ? h("mark", cells[at]) : cells[at]);
  const head =
    header.some(Boolean) &&
    h(
      "tr",
      used.map((at) => h(header[at] ? "th" : "td", header[at])),
    );
  return h("div.grid", { tabindex: 0 }, h("table", h("tbody", head, h("tr", used.map(cell)))));
}

/** An answer. `cite` makes the element for a `[1]`; a model's emphasis and lists are kept. */
export function answerText(text, cite, generated, unsupported = []) {
  const doubted = (claim, flag) => h("mark.unsupported", spans(claim + flag, cite, generated));
  const inline = (piece) => {
    const stretches = generated ? piece.split(FLAG) : [piece];
    return stretches.map((stretch, n) => {
      if (n === stretches.length - 1) return spans(stretch, cite, generated);
      const start = lastSentence(stretch, unsupported);
      return [spans(stretch.slice(0, start), cite, generated), doubted(stretch.slice(start), FLAG)];
    });
  };
  const prose = (part) =>
    paragraphs(part).map((block) => {
      return generated ? markdownBlock(block, inline) : h("p", inline(block));
    });
  const blocks = text.split(FENCE).map((part, n) => {
    if (n % 2) return h("pre", part);
    return part.split(TABLE).map((piece, m) => (m % 2 ? grid(piece, inline) : prose(piece)));
  });
  return h("div.prose", { dir: "auto" }, blocks);
}

/** Where the sentence begins that `text` ends with: by the server's own cuts, where they fit. */
function lastSentence(text, unsupported) {
  const starts = unsupported.map((sentence) => text.lastIndexOf(sentence.trim().slice(0, 20)));
  const own = [...SENTENCES.segment(text.trimEnd())].at(-1)?.index ?? 0;
  return starts.some((start) => start >= 0) ? Math.max(...starts) : own;
}

function markdownBlock(block, inline) {
  const blocks = [];
  for (const line of block.split("\n")) {
    const [marker, start] = line.match(ITEM) ?? [];
    const last = blocks.at(-1);
    if (marker) {
      const kind = start ? "ol" : "ul";
      if (last?.localName !== kind) blocks.push(h(kind, { start }));
      blocks.at(-1).append(h("li", inline(line.slice(marker.length))));
    } else if (/^#{1,6} /.test(line)) {
      blocks.push(h("p", h("strong", inline(line.replace(/^#+ /, "")))));
    } else if (last) {
      (last.localName === "p" ? last : last.lastChild).append("\n", h("span", inline(line)));
    } else {
      blocks.push(h("p", inline(line)));
    }
  }
  return blocks;
}

function spans(text, cite, generated) {
  const pattern = generated ? /(`[^`\n]+`|\*\*[^*\n]+\*\*|(?<![A-Za-z_])\[\d+\])/ : /(\[\d+\])/;
  return text.split(pattern).map((piece, n) => {
    if (n % 2 === 0) return piece;
    if (piece[0] === "`") return h("code", piece.slice(1, -1));
    if (piece[0] === "*") return h("strong", spans(piece.slice(2, -2), cite, generated));
    return cite(Number(piece.slice(1, -1))) ?? piece;
  });
}

function grid(markdown, inline, quoted = [], picked = []) {
  const lines = markdown.trim().split("\n");
  const headed = /^[\s|:-]+$/.test(lines[1] ?? "x");
  const rows = lines.map((line, n) => {
    if (headed && n === 1) return null;
    const cells = line
      .trim()
      .slice(1, -1)
      .split(/(?<!\\)\|/);
    const isQuoted = !!gist(line) && quoted.includes(gist(line));
    const made = cells.map((cell, at) => {
      const text = cell.trim().replaceAll("\\|", "|");
      return h(
        headed && n === 0 && text ? "th" : "td",
        isQuoted && picked.includes(at) ? h("mark", text) : inline(text),
      );
    });
    return h(isQuoted ? "tr.marked" : "tr", made);
  });
  return h("div.grid", { tabindex: 0 }, h("table", h("tbody", rows)));
}

/** Only letters and digits, as a quote may space and escape a row in another way. */
const gist = (text) => text.replace(/[^\p{L}\p{N}]+/gu, "");

/** Mark each piece that the text has, wherever its lines break. */
function marked(text, pieces) {
  const loose = (piece) =>
    piece
      .trim()
      .replace(/[^\p{L}\p{N}\s]/gu, escaped)
      .replace(/\s+/g, "\\s+");
  const patterns = pieces.filter((piece) => gist(piece)).map(loose);
  if (!patterns.length) return text;
  const parts = text.split(new RegExp(`(${patterns.join("|")})`, "u"));
  return parts.map((part, n) => (n % 2 ? h("mark", part) : part));
}

const escaped = (sign) => `\\u{${sign.codePointAt(0).toString(16)}}`;
