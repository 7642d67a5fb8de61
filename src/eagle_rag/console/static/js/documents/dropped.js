// Turn what was dropped or picked into a list of {file, source}. A source is a relative path.

/** A folder's hidden files and Office's lock files are nobody's documents. */
const isClutter = (name) => /^(\.|~\$)|^(thumbs\.db|desktop\.ini)$/i.test(name);

export function picked(files) {
  const items = [...files].map((file) => ({ file, source: file.webkitRelativePath || file.name }));
  return items.filter(({ source }) => !source.split("/").slice(1).some(isClutter));
}

export async function dropped(transfer) {
  // The browser empties `transfer` at the first await.
  const entries = [...transfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.some((entry) => entry.isDirectory)) return picked(transfer.files);
  const found = [];
  for (const entry of entries) await walk(entry, found);
  return found;
}

async function walk(entry, found) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return found.push({ file, source: entry.fullPath.slice(1) });
  }
  const reader = entry.createReader();
  const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await read(); batch.length; batch = await read()) {
    for (const child of batch) if (!isClutter(child.name)) await walk(child, found);
  }
}
