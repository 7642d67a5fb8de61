// The answers that readers have rated.

import { link } from "../core/address.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { moment, words } from "../core/format.js";
import { download, segments } from "../ui/controls.js";
import { card, heading } from "../ui/layout.js";
import { badge, empty } from "../ui/notices.js";
import { answerText } from "../ui/prose.js";
import { pagedList } from "../ui/table.js";

const RATINGS = [
  ["", "All"],
  ["bad", "Bad"],
  ["good", "Good"],
];

export function feedbackPage(visit) {
  const { query, signal } = visit;
  const load = (window) => get("admin/feedback", { rating: query.rating, ...window }, signal);
  const [list, update] = pagedList(visit, load, ({ items }) =>
    items.length
      ? items.map(rated)
      : empty("like", "No feedback here", "Readers can rate each answer."),
  );
  const ratings = segments("Rating", RATINGS, query.rating ?? "", (rating) => update({ rating }));
  const exported = download("Export as test questions", "admin/feedback/questions");
  return h("div.page.narrow", heading("Feedback", null, exported), ratings, list);
}

function rated({ question, answer, feedback, caller_name, kb_names, rated_at }) {
  const cite = (n) => {
    const { document_id, page, label } = answer.citations.find(({ number }) => number === n) ?? {};
    const about = {
      href: link("documents", document_id, { page }),
      "aria-label": `Source ${n}: ${label}`,
    };
    return document_id && h("a.cite", about, `${n}`);
  };
  const content = h(
    "div.stack",
    answerText(answer.answer, cite, answer.generated, answer.unsupported),
    !!feedback.comment && h("p.names", h("strong", "Comment: "), feedback.comment),
    h("p.muted", [caller_name, ...kb_names].join(" · "), " · ", moment(rated_at)),
  );
  return card(question, content, badge(feedback.rating, words(feedback.rating)));
}
