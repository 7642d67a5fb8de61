// What can be done to one document or to several. Each resolves to whether it was done.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { commaList, count } from "../core/format.js";
import { chooseBase } from "../core/session.js";
import { narrowTo } from "../ask/scope.js";
import { field } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";

const route = (doc) => path`documents/${doc.document_id}`;
const tagField = (tags) =>
  field("Tags", h("input", { name: "tags", value: tags.join(", ") }), "Separate them with commas.");

export function askAbout(documents) {
  chooseBase(documents[0].kb_name);
  narrowTo(documents);
  location.hash = link("ask");
}

export function edit(doc) {
  const body = [
    field("Name", h("input", { name: "name", required: true, value: doc.name })),
    tagField(doc.tags),
  ];
  // Only what changed: a new name is indexed again, and an old tag may hold a comma.
  const act = ({ name, tags }) =>
    send("PATCH", route(doc), {
      name: name === doc.name ? undefined : name,
      tags: tags === doc.tags.join(", ") ? undefined : commaList(tags),
    });
  return dialog({ title: "Name and tags", body, confirm: "Save", act });
}

export function addTags(documents) {
  const act = async (fields) => {
    for (const doc of documents) {
      const { tags } = await get(route(doc));
      await send("PATCH", route(doc), { tags: [...new Set([...tags, ...commaList(fields.tags)])] });
    }
  };
  const title = `Tag ${count(documents.length, "document")}`;
  return dialog({ title, body: tagField([]), confirm: "Add tags", act });
}

export function remove(documents) {
  const what = documents.length === 1 ? documents[0].name : count(documents.length, "document");
  const body = h(
    "p",
    h("strong", what),
    " will be gone from searches and answers at once. This cannot be undone.",
  );
  const act = async () => {
    for (const doc of documents) {
      await send("DELETE", route(doc)).catch((error) => {
        if (error.code !== "not_found") throw error;
      });
    }
  };
  return dialog({ title: "Delete for good?", body, confirm: "Delete", danger: true, act });
}
