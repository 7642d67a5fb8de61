// What can be done to one document or to several. Each resolves to whether it was done.

import { link } from "../core/address.js";
import { get, path, send, unlessGone } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { commaList, count, number, someOf } from "../core/format.js";
import { chooseBase } from "../core/session.js";
import { textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { banner, toast } from "../ui/notices.js";
import { readersField, readersOf } from "./readers.js";

const COMMAS = "Separate them with commas.";
const SYNCED_NAME = "Its source gives it its own name again when the file changes.";
const SYNCED =
  "A source brings back what it still has. Delete it there, or add it to the source's “Leave out”.";
const ASKED_ABOUT = 500; // their ids go into the address
const route = (doc) => path`documents/${doc.document_id}`;

export function askAbout(documents) {
  if (documents.length > ASKED_ABOUT)
    throw new Error(
      `Ask about ${ASKED_ABOUT} documents at most, or tag them and ask about the tag.`,
    );
  chooseBase(documents[0].kb_name);
  location.hash = link("ask", null, { doc: documents.map((doc) => doc.document_id) });
}

export function edit(doc) {
  const body = [
    textField("Name", "name", { required: true, value: doc.name }, doc.is_synced && SYNCED_NAME),
    textField("Tags", "tags", { value: doc.tags.join(", ") }, COMMAS),
  ];
  // Only what changed: a new name is indexed again, and an old tag may hold a comma.
  const act = ({ name, tags }) =>
    send("PATCH", route(doc), {
      name: name === doc.name ? undefined : name,
      tags: tags === doc.tags.join(", ") ? undefined : commaList(tags),
    });
  return dialog({ title: "Name and tags", body, confirm: "Save", act });
}

export function retag(documents) {
  const body = [textField("Add tags", "added", {}, COMMAS), textField("Remove tags", "removed")];
  const change = async (doc, { added, removed }) => {
    const all = new Set([...(await get(route(doc))).tags, ...commaList(added)]);
    for (const tag of commaList(removed)) all.delete(tag);
    await send("PATCH", route(doc), { tags: [...all] });
  };
  return forEach(documents, change, { title: "Tags", body, confirm: "Save" });
}

export function share(documents) {
  const lists = new Set(documents.map((doc) => JSON.stringify(doc.readers)));
  const body = [
    lists.size > 1 && h("p", "They have different readers now. This gives all of them the same."),
    readersField(lists.size > 1 ? [] : documents[0].readers),
  ];
  const change = (doc, fields) => send("PATCH", route(doc), { readers: readersOf(fields) });
  return forEach(documents, change, { title: "Who may read", body, confirm: "Save" });
}

export function remove(documents) {
  const body = [
    h("p", "This takes effect in searches and answers at once, and cannot be undone."),
    documents.some((doc) => doc.is_synced) && banner("warn", SYNCED),
  ];
  const question = { title: "Delete for good?", body, confirm: "Delete", danger: true };
  return forEach(documents, (doc) => send("DELETE", route(doc)), question);
}

/** Name the documents, change one after the other, and pass over any that was deleted meanwhile. */
function forEach(documents, change, question) {
  const several = documents.length > 1 && `${count(documents.length, "document")}: `;
  const names = h("p.names", several, h("strong", someOf(documents.map((doc) => doc.name))));
  const progress = h("div", { role: "status" });
  const act = async (fields) => {
    let gone = 0;
    for (const [done, doc] of documents.entries()) {
      fill(progress, several && `${number(done)} of ${number(documents.length)} done`);
      await change(doc, fields).catch((error) => {
        unlessGone(error);
        gone += 1;
      });
    }
    if (gone) toast("info", `${count(gone, "document")} had been deleted already.`);
  };
  return dialog({ ...question, body: [names, question.body, progress], act });
}
