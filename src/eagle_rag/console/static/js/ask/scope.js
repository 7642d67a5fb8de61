// Choose which documents a question or a search covers. The address keeps the choice.

import { address } from "../core/address.js";
import { get, path } from "../core/api.js";
import { fill, h, refill } from "../core/dom.js";
import { count, folderOf, number } from "../core/format.js";
import { session } from "../core/session.js";
import { button, filterBox } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { icon } from "../ui/icons.js";
import { fault } from "../ui/notices.js";

const CHIPS = 3;

/** A scope is {tag, doc}: lists of tags and of documents' ids, as the address has them. */
export function addressedScope() {
  const { params } = address();
  return { tag: params.getAll("tag"), doc: params.getAll("doc") };
}

/** The fields of a request. An empty list would match nothing, so none is sent. */
export function scopeFields({ tag, doc }) {
  const listed = (chosen) => (chosen.length ? chosen : undefined);
  return { kb_name: session.base, scope_filter: { tags: listed(tag), document_ids: listed(doc) } };
}

/** It changes `scope` in place.  */
export function scopeBar(scope, changed) {
  const element = h("div.row.scope");

  async function draw() {
    const names = scope.doc.length > CHIPS ? scope.doc : await Promise.all(scope.doc.map(nameOf));
    const label = scope.tag.length + scope.doc.length ? "Only in" : "All documents";
    const open = async () => (await choose(scope)) && update();
    const about = { "data-key": "scope", title: "Choose tags or documents" };
    const opener = button(label, open, { look: "quiet.small", symbol: "filter", ...about });
    refill(element, opener, chips("tag", "tag", scope.tag), chips("doc", "document", names));
  }

  function chips(key, noun, labels) {
    const chip = (label, rest) => {
      const content = [h("span.clip", label), icon("close")];
      const about = { look: "chip", symbol: noun, "aria-label": `Remove ${noun} ${label}` };
      return button(content, () => update({ [key]: rest }), about);
    };
    if (labels.length > CHIPS) return chip(count(labels.length, noun), []);
    return labels.map((label, at) => chip(label, scope[key].toSpliced(at, 1)));
  }

  function update(changes) {
    Object.assign(scope, changes);
    changed();
    return draw();
  }

  draw();
  return { element, draw };
}

const nameOf = (id) =>
  get(path`documents/${id}`).then(
    (doc) => doc.name,
    (error) => (error.code === "not_found" ? "A deleted document" : "A document"),
  );

function choose(scope) {
  const draft = { tags: new Set(scope.tag), documents: new Set(scope.doc) };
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
        items.map((doc) => choice(draft.documents, doc.document_id, doc.name, folderOf(doc))),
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
  const act = () => Object.assign(scope, { tag: [...draft.tags], doc: [...draft.documents] });
  return dialog({ title: "Where to look", body, confirm: "Apply", act });
}

function choice(chosen, id, label, note) {
  const onchange = ({ target }) => (target.checked ? chosen.add(id) : chosen.delete(id));
  const box = h("input", { type: "checkbox", checked: chosen.has(id), onchange });
  return h("label.check", box, h("span.clip", label), note && h("span.muted.clip", note));
}
