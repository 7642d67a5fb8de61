// Find which files of an upload are there already, and which are new versions of a document.

import { getAll } from "../core/api.js";
import { hex } from "../core/format.js";

const PER_CALL = 20; // names, which go into an address
const COPY = /#\d+$/; // ends the source of a file that was kept beside its namesake

export const fileName = (source) => source.replace(COPY, "").replace(/.*\//, "");

/**
 * Gives each {file, source} an `earlier` document, if it has one; `isSame` if that has its bytes;
 * and `beside`, a source that is free.
 */
export async function compared(items, kb_name) {
  const known = await candidates(items, kb_name);
  const byPath = Map.groupBy(known, (doc) => doc.source.replace(COPY, ""));
  const byName = Map.groupBy(byPath.keys(), fileName);
  const results = [];
  for (const item of items) {
    // A file that comes alone may be of a folder, unless several folders have such a name.
    const paths = (!item.source.includes("/") && byName.get(item.source)) || [];
    const path = paths.length === 1 ? paths[0] : item.source;
    const copies = (byPath.get(path) ?? []).toSorted((a, b) => b.created_at - a.created_at);
    const same = await withBytesOf(item.file, copies);
    let number = 2;
    while (copies.some(({ source }) => source === `${path}#${number}`)) number += 1;
    results.push({
      ...item,
      earlier: same ?? copies[0],
      isSame: !!same,
      beside: `${path}#${number}`,
    });
  }
  return results;
}

async function candidates(items, kb_name) {
  const roots = [...new Set(items.map(({ source }) => source.match(/^[^/]*\/?/)[0]))];
  const queries = [];
  for (const root of roots) if (root.endsWith("/")) queries.push({ source_prefix: root });
  const names = roots.filter((root) => !root.endsWith("/"));
  while (names.length) queries.push({ file_name: names.splice(0, PER_CALL) });
  const found = new Map();
  for (const query of queries) {
    for (const doc of await getAll("documents", { kb_name, ...query }))
      if (!doc.url) found.set(doc.document_id, doc);
  }
  return [...found.values()];
}

/** A page without TLS cannot hash, and so takes each file for a changed one. */
async function withBytesOf(file, documents) {
  if (!crypto.subtle || !documents.some(({ size }) => size === file.size)) return undefined;
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await file.arrayBuffer()));
  const sha256 = hex(digest);
  return documents.find((doc) => doc.sha256 === sha256);
}
