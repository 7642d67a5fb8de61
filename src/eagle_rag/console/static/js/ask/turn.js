// One question and its answer.

import { h } from "../core/dom.js";
import { place, position } from "../core/format.js";
import { link } from "../core/address.js";
import { button, copyButton } from "../ui/controls.js";
import { fault } from "../ui/notices.js";
import { answerText } from "../ui/prose.js";
import { caveats } from "./caveats.js";

const WITHHELD = "This answer drew on a document that was deleted, or that you may no longer read.";

/** `turn` has the `question`, the `text` so far, and in the end a `reply`, an `error` or `stopped`. */
export function turnContent(turn, panel, retry) {
  const question = h("h2.question", { dir: "auto" }, turn.question);
  if (turn.reply) return [question, finished(turn, panel)];
  if (turn.withheld) return [question, h("p.muted", WITHHELD)];
  const pending = (n) => h("span.cite", `${n}`);
  const sofar = turn.text && answerText(turn.text, pending, true);
  if (!turn.error && !turn.stopped) {
    const doing = turn.steps?.length ? `${stepText(turn.steps.at(-1))}…` : "Reading the documents…";
    return [question, sofar || h("div.loading", doing)];
  }
  const ending = turn.error
    ? fault(turn.error)
    : h("p.muted", "Stopped before the answer was complete.");
  const again = button("Try again", retry, { look: "small", symbol: "retry" });
  return [question, sofar || null, ending, h("div.row", again)];
}

function finished({ question, reply }, panel) {
  const sources = new Map(
    reply.citations.map((citation) => {
      const where = place({ ...citation, section: citation.section.split(" > ").at(-1) });
      const content = [
        h("span.cite", `${citation.number}`),
        h("span.source-name", h("strong.clip", citation.label), h("span.muted.clip", where)),
      ];
      const control = button(content, () => panel.show(citation, control), { look: "source-link" });
      return [citation.number, { citation, control }];
    }),
  );
  const marker = (n) => {
    if (!sources.has(n)) return null;
    const { citation, control } = sources.get(n);
    const about = {
      look: "cite",
      "aria-label": `Source ${n}: ${citation.label}`,
      title: citation.quote,
    };
    return button(`${n}`, () => panel.show(citation, control), about);
  };
  const origin = reply.generated
    ? "Written by a language model. Check the sources."
    : "Quoted from your documents.";
  const search = h("a", { href: link("search", null, { q: question }) }, "Search for more");
  return [
    answerText(reply.answer, marker, reply.generated),
    caveats(reply),
    h(
      "div.sources",
      [...sources.values()].map(({ control }) => control),
    ),
    steps(reply.steps ?? []),
    closest(reply.closest ?? [], panel),
    h("footer.row.muted", sources.size ? [origin, copyButton(plainText(reply))] : search),
  ];
}

function stepText({ tool, arguments: given }) {
  return `${tool.replaceAll("_", " ")}: ${Object.values(given).flat().join(", ")}`;
}

/** Open if the answer rests on a calculation or a query. */
function steps(taken) {
  if (!taken.length) return null;
  const open = taken.some(({ tool }) => ["calculate", "query_tables"].includes(tool));
  const lines = taken.map((step) => h("li", h("code", stepText(step)), ` → ${step.result}`));
  return h("details.steps", { open }, h("summary.muted", "How this was found"), h("ol", lines));
}

function closest(hits, panel) {
  const controls = hits.map((hit) => {
    const where = place({ ...hit, section: hit.section.split(" > ").at(-1) });
    const name = h("span.source-name", h("strong.clip", hit.name), h("span.muted.clip", where));
    const control = button([name], () => panel.show(hit, control), { look: "source-link" });
    return control;
  });
  const label = "The closest passages, which may not answer it";
  return controls.length
    ? h("section.closest", { "aria-label": label }, h("p.muted", label), h("div.sources", controls))
    : null;
}

function plainText({ answer, citations }) {
  const sources = citations.map(
    (c) => [`[${c.number}] ${c.label}`, position(c)].filter(Boolean).join(", "),
  );
  return `${answer}\n\n${sources.join("\n")}`;
}
