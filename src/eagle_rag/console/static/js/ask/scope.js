// Choose which documents a question or a search covers. Both pages share the choice.

import { get } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { count, number } from "../core/format.js";
import { session } from "../core/session.js";
import { button, filterBox } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { fault } from "../ui/notices.js";

const scopes = new Map(); // by knowledge base; each maps tags and document ids to their labels

function current() {
  if (!scopes.has(session.base))
    scopes.set(session.base, { tags: new Map(), documents: new Map() });
  return scopes.get(session.base);
}

export function narrowTo(documents) {
  current().tags = new Map();
  current().documents = new Map(documents.map((doc) => [doc.document_id, doc.name]));
}

/** The fields of a request. An empty list would match nothing, so none is sent. */
export function scopeFields() {
  const { tags, documents } = current();
  const listed = (chosen) => (chosen.size ? [...chosen.keys()] : undefined);
  const scope_filter = { tags: listed(tags), document_ids: listed(documents) };
  return { kb_name: session.base, scope_filter };
}

export function scopeBar(changed) {
  const element = h("div.row.scope");

  function draw() {
    const { tags, documents } = current();
    const label = tags.size + documents.size ? "Only in" : "All documents";
    const open = async () => (await choose()) && update();
    const about = { "data-key": "scope", title: "Choose tags or documents" };
    const opener = button(label, open, { look: "quiet.small", symbol: "filter", ...about });
    refill(element, opener, chips(tags, "tag"), chips(documents, "document"));
  }

  function chips(chosen, noun) {
    const chip = (label, remove) => {
      const content = [h("span.clip", label), icon("close")];
      const about = { look: "chip", symbol: noun, "aria-label": `Remove ${noun} ${label}` };
      return button(content, () => (remove(), update()), about);
    };
    if (chosen.size > 3) return chip(count(chosen.size, noun), () => chosen.clear());
    return [...chosen].map(([id, label]) => chip(label, () => chosen.delete(id)));
  }

  function update() {
    draw();
    changed?.();
  }

  draw();
  return element;
}

function choose() {
  const draft = { tags: new Map(current().tags), documents: new Map(current().documents) };
  const [tagChoices, documentChoices] = [h("div.choices"), h("div.choices")];
  const kb_name = session.base;
  const allTags = get("tags", { kb_name, limit: 500 });
  let latest = 0;

  async function list(text = "") {
    const turn = ++latest;
    try {
      const found = get("documents", { kb_name, name: text, limit: 50 });
      const [tags, { items, total }] = await Promise.all([allTags, found]);
      if (turn !== latest) return;
      const fitting = tags.items.filter(({ name }) =>
        name.toLowerCase().includes(text.toLowerCase()),
      );
      const more =
        total > items.length && `${number(total - items.length)} more. Type to find them.`;
      fill(
        tagChoices,
        fitting.map((tag) => choice(draft.tags, tag.name, tag.name, number(tag.documents))),
      );
      fill(
        documentChoices,
        items.map((doc) => choice(draft.documents, doc.document_id, doc.name)),
      );
      if (!fitting.length) fill(tagChoices, h("p.muted", "No tags."));
      if (more || !total) documentChoices.append(h("p.muted", more || "No documents."));
    } catch (error) {
      fill(documentChoices, fault(error));
    }
  }

  list();
  const body = [
    h("p.muted", "If you choose both tags and documents, a document must fit both."),
    filterBox("Find a tag or a document", "", list),
    h("fieldset", h("legend", "Tags"), tagChoices),
    h("fieldset", h("legend", "Documents"), documentChoices),
  ];
  const act = () => Object.assign(current(), draft);
  return dialog({ title: "Where to look", body, confirm: "Apply", act });
}

function choice(chosen, id, label, note) {
  const onchange = ({ target }) => (target.checked ? chosen.set(id, label) : chosen.delete(id));
  const box = h("input", { type: "checkbox", checked: chosen.has(id), onchange });
  return h("label.check", box, h("span.clip", label), note && h("span.muted", note));
}
