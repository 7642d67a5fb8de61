// What a folder keeps out. The server decides, so that the rules are those of every other way in.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { someOf } from "../core/format.js";

const IGNORE_FILES = [".eagleignore", ".gitignore", ".git/info/exclude"];
const PER_CALL = 2000;

/** Asks about one depth at a time, so that a folder which is left out is never listed. */
export async function sift(entries, kb_name) {
  const items = [];
  const leftOut = [];
  const ignore_files = {};
  while (entries.length) {
    const inner = new Map();
    for (const entry of entries) {
      if (entry.file) items.push(entry);
      const children = (await entry.list?.()) ?? [];
      for (const child of children) inner.set(child.source, child);
      for (const name of IGNORE_FILES) {
        const path = `${entry.source}/${name}`;
        const file = await find(children, path);
        if (file) ignore_files[path] = await base64(file);
      }
    }
    const sizes = [...inner].map(([source, { file }]) => [source, file?.size ?? null]);
    while (sizes.length) {
      const paths = Object.fromEntries(sizes.splice(0, PER_CALL));
      const reply = await send("POST", "ingest/preview", { paths, ignore_files, kb_name });
      for (const left of reply.left_out) inner.delete(left.source);
      leftOut.push(...reply.left_out);
    }
    entries = [...inner.values()];
  }
  return { items, leftOut };
}

async function find(entries, path) {
  const entry = entries.find(({ source }) => `${path}/`.startsWith(`${source}/`));
  if (entry?.source === path) return entry.file;
  return entry?.list && find(await entry.list(), path);
}

/** The bytes as they are, as an ignore file need not be UTF-8. */
async function base64(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** One line for each reason. */
export function leftOutList(leftOut) {
  const why = ({ ignored_by, reason }) => (ignored_by ? `by ${ignored_by}` : reason);
  const lines = [...Map.groupBy(leftOut, why)].map(([reason, entries]) =>
    h("li", `Left out (${reason}): ${named(entries)}`),
  );
  const stored = leftOut.filter(({ document_ids }) => document_ids.length);
  if (stored.length) {
    const notice = `Added earlier, and still searchable: ${named(stored)}.`;
    lines.push(
      h("li", h("strong", notice), " To remove those documents, delete them in the list."),
    );
  }
  return lines.length > 0 && h("ul.left-out", lines);
}

const named = (entries) => someOf(entries.map((left) => left.source + (left.is_folder ? "/" : "")));
