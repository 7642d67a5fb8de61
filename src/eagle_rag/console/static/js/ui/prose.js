// Lay out passages and answers. Nothing in them can become a link, a picture or markup.

import { h } from "../core/dom.js";

const TABLE = /((?:^\|.*\|[ \t]*(?:\n|$))+)/m;
const FENCE = /^```.*\n([^]*?)(?:^```|(?![^]))/m;
const ITEM = /^ {0,3}(?:[-*•]|(\d+)[.)]) +/;

const paragraphs = (text) =>
  text
    .split(/\n\s*\n/)
    .map((block) => block.trim())
    .filter(Boolean);

/** A document's words as they stand, with `quote` marked. Its tables come as Markdown rows. */
export function passage({ text, kind, section }, quote = "") {
  if (kind === "code") return h("pre", marked(text, quote));
  const quoted = paragraphs(quote);
  const headings = section.split(" > ");
  const paragraph = (own) => {
    const words = marked(
      own,
      quoted.find((piece) => own.includes(piece)),
    );
    return h("p", headings.includes(own) ? h("strong", words) : words);
  };
  const blocks = text.split(TABLE).map((part, n) => {
    return n % 2 ? grid(part, (cell) => cell, quote) : paragraphs(part).map(paragraph);
  });
  return h("div.prose", { dir: "auto" }, blocks);
}

/** An answer. `cite` makes the element for a `[1]`; a model's emphasis and lists are kept. */
export function answerText(text, cite, generated) {
  const inline = (piece) => spans(piece, cite, generated);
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
  const pattern = generated
    ? /(`[^`\n]+`|\*\*[^*\n]+\*\*|(?<![A-Za-z_])\[\d+\]|\[unsupported\])/
    : /(\[\d+\])/;
  return text.split(pattern).map((piece, n) => {
    if (n % 2 === 0) return piece;
    if (piece === "[unsupported]") return h("mark", piece);
    if (piece[0] === "`") return h("code", piece.slice(1, -1));
    if (piece[0] === "*") return h("strong", spans(piece.slice(2, -2), cite, generated));
    return cite(Number(piece.slice(1, -1))) ?? piece;
  });
}

function grid(markdown, inline, quote) {
  const lines = markdown.trim().split("\n");
  const headed = /^[\s|:-]+$/.test(lines[1] ?? "x");
  const rows = lines.map((line, n) => {
    if (headed && n === 1) return null;
    const cells = line
      .trim()
      .slice(1, -1)
      .split(/(?<!\\)\|/);
    const made = cells.map((cell) => {
      const text = cell.trim().replaceAll("\\|", "|");
      return h(headed && n === 0 && text ? "th" : "td", inline(text));
    });
    return h(line.trim() === quote?.trim() ? "tr.marked" : "tr", made);
  });
  return h("div.grid", { tabindex: 0 }, h("table", h("tbody", rows)));
}

function marked(text, quote) {
  const start = quote ? text.indexOf(quote) : -1;
  if (start < 0) return text;
  return [text.slice(0, start), h("mark", quote), text.slice(start + quote.length)];
}
