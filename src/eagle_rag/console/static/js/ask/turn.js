// One question and its answer.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { count, place } from "../core/format.js";
import { button, copyButton } from "../ui/controls.js";
import { fault } from "../ui/notices.js";
import { answerText, citedRow } from "../ui/prose.js";
import { caveats, warnings } from "./caveats.js";
import { ratingButtons } from "./rating.js";

const WITHHELD = "This answer drew on a document that was deleted, or that you may no longer read.";
const TOOLS = {
  search: "Searched",
  read: "Read",
  calculate: "Calculated",
  query_tables: "Queried the tables",
};

/** `turn` has the `question`, the `text` so far, and in the end a `reply`, an `error` or `stopped`. */
export function turnContent(turn, page) {
  const question = h("h2.question", { dir: "auto" }, turn.question);
  if (turn.reply) return [question, finished(turn, page)];
  if (turn.withheld) return [question, h("p.muted", WITHHELD)];
  const pending = (n) => h("span.cite", `${n}`);
  const sofar = [stepList(turn.steps ?? []), !!turn.text && answerText(turn.text, pending, true)];
  if (!turn.error && !turn.stopped)
    return [question, sofar, !turn.text && h("div.loading", "Reading the documents…")];
  const ending = turn.error
    ? fault(turn.error)
    : h("p.muted", "Stopped before the answer was complete.");
  const again = button("Try again", page.again, { look: "small", symbol: "retry" });
  return [question, sofar, ending, h("div.row", again)];
}

function finished(turn, { panel, again, conversation_id, scope }) {
  const { question, reply } = turn;
  const sources = new Map(
    reply.citations.map((citation) => [
      citation.number,
      { citation, control: sourceLink(citation, panel) },
    ]),
  );
  const marker = (n) => {
    if (!sources.has(n)) return null;
    const { citation, control } = sources.get(n);
    const about = { "aria-label": `Source ${n}: ${citation.label}`, title: citation.quote };
    return button(`${n}`, () => panel.show(citation, control), { look: "cite", ...about });
  };
  const origin = reply.generated
    ? "Written by a language model. Check the sources."
    : "Quoted from your documents.";
  const search = h(
    "a",
    { href: link("search", null, { q: question, ...scope }) },
    "Search for more",
  );
  return [
    answerText(reply.answer, marker, reply.generated, reply.unsupported),
    reply.citations.filter(({ row }) => row).map(({ row }) => citedRow(row)),
    caveats(reply),
    h(
      "div.sources",
      [...sources.values()].map(({ control }) => control),
    ),
    workings(reply.steps),
    closest(reply.closest, panel),
    h(
      "footer.row.muted",
      h("span", sources.size ? origin : search),
      sources.size > 0 && copyButton(plainText(reply)),
      button("Try again", again, { look: "quiet.small", symbol: "retry" }),
      reply.turn && ratingButtons(turn, conversation_id),
    ),
  ];
}

/** For a citation or a hit. */
function sourceLink(source, panel) {
  const where = place({ ...source, section: source.section.split(" > ").at(-1) });
  const name = [h("strong.clip", source.label ?? source.name), h("span.muted.clip", where)];
  const content = [
    source.number && h("span.cite", `${source.number}`),
    h("span.source-name", name),
  ];
  return button(content, (control) => panel.show(source, control), { look: "source-link" });
}

function stepList(steps) {
  const line = ({ tool, arguments: given, result }) => {
    const said = Object.values(given)
      .flat()
      .map((v) => (typeof v === "object" ? JSON.stringify(v) : v));
    const done = TOOLS[tool] ?? tool.replaceAll("_", " ");
    return h("li", `${done} `, said.length > 0 && h("code", said.join(", ")), ` → ${result}`);
  };
  return steps.length > 0 && h("ol.workings", steps.map(line));
}

/** Open if the answer rests on a calculation or a query. */
function workings(steps) {
  const open = steps.some(({ tool }) => ["calculate", "query_tables"].includes(tool));
  const summary = h("summary.muted", `How this was found: ${count(steps.length, "step")}`);
  return steps.length > 0 && h("details", { open }, summary, stepList(steps));
}

function closest(hits, panel) {
  const label = "The closest passages, which may not answer it";
  const controls = h(
    "div.sources",
    hits.map((hit) => sourceLink(hit, panel)),
  );
  return (
    hits.length > 0 && h("section.closest", { "aria-label": label }, h("p.muted", label), controls)
  );
}

/** Whoever gets the copy must get its warnings too. */
function plainText(reply) {
  const sources = reply.citations.map((c) =>
    [`[${c.number}] ${c.label}`, place(c), c.url].filter(Boolean).join(", "),
  );
  const notes = warnings(reply).map(({ gist, cause }) => `${gist} ${cause}`.trim());
  return [reply.answer, sources.join("\n"), notes.join("\n")].filter(Boolean).join("\n\n");
}
