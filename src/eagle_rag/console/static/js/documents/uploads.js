// Send files, a few at a time. It goes on while the user visits other pages.

import { send } from "../core/api.js";
import { h, refill } from "../core/dom.js";
import { count, number, someOf } from "../core/format.js";
import { session } from "../core/session.js";
import { button, iconButton } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { toast, withCode } from "../ui/notices.js";
import { compared, fileName } from "./earlier.js";
import { leftOutList, sift } from "./left-out.js";

const AT_ONCE = 3; // a browser has six connections to a server, and the page needs some
const LISTED = 20;
const [REPLACE, KEEP] = ["Replace", "Keep both"];

export const uploadProgress = h("div.stack");
let unfinished = 0;

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());

/** Upload what was dropped or picked, but for what its folders keep out. */
export async function add(entries) {
  const kb_name = session.base;
  const exists = session.bases.includes(kb_name); // once deleted, it must not come back
  try {
    const { items, leftOut } = await sift(await entries, kb_name);
    if (items.length || leftOut.length) await decide(items, { kb_name, exists, leftOut });
    else toast("warn", "There are no files to add in what you chose.");
  } catch (error) {
    toast("bad", `Nothing was added. ${error.message}`);
  }
}

/** Two different files may both be called scan.pdf. So ask, once for each upload. */
async function decide(items, batch) {
  const found = batch.exists ? await compared(items, batch.kb_name) : items;
  const changed = found.filter(({ earlier, isSame }) => earlier && !isSame);
  const names = someOf(changed.map(({ earlier }) => earlier.source));
  const body = h(
    "p",
    `${count(changed.length, "file")} of this upload would change what is there: `,
    h("strong", names),
  );
  const question = { title: "Replace the earlier version?", body, confirm: REPLACE, other: KEEP };
  const way = changed.length ? await dialog(question) : REPLACE;
  if (!way) return;
  const kept = (item) => ({ file: item.file, source: item.source, as: item.beside });
  upload(
    found.map((item) => (way === KEEP && item.earlier && !item.isSame ? kept(item) : item)),
    batch,
  );
}

/** Send `file` as a document's new version. A name that someone gave the document stays. */
export function sendVersion(earlier, file) {
  const isNamed = earlier.name !== fileName(earlier.source);
  return post(file, {
    kb_name: earlier.kb_name,
    create_kb: false,
    source: earlier.source,
    name: isNamed ? earlier.name : "",
  });
}

function post(file, fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.set(name, value);
  form.set("file", file);
  return send("POST", "ingest", form);
}

/** Resolves to what became of it. */
async function deliver({ file, source, as, earlier, isSame }, { kb_name, exists }) {
  if (!earlier) await post(file, { kb_name, create_kb: !exists, source: as ?? source });
  // The same bytes again are another try, for one that failed.
  else if (!isSame || earlier.error) await sendVersion(earlier, file);
  return !earlier ? "added" : isSame ? "unchanged" : "replaced";
}

async function upload(items, batch) {
  const { kb_name, leftOut } = batch;
  const waiting = items.toReversed();
  const tally = { total: items.length, added: 0, replaced: 0, unchanged: 0, refused: [] };
  const untaken = leftOutList(leftOut);
  const report = h("div.card.upload");
  const draw = (ended) => refill(report, summary(tally, ended, ended ? dismiss : stop), untaken);
  const stop = iconButton("close", "Stop uploading", () => (waiting.length = 0));
  const dismiss = iconButton("close", "Dismiss", () => report.remove());

  const stopIfDeleted = (event) => event.detail === kb_name && (waiting.length = 0);

  async function work() {
    while (waiting.length) {
      const item = waiting.pop();
      try {
        const outcome = await deliver(item, batch);
        tally[outcome] += 1;
      } catch (error) {
        tally.refused.push({ file: item.file, source: item.source, reason: error.message });
      }
      draw(false);
    }
  }

  for (const old of uploadProgress.querySelectorAll(".clean")) old.remove();
  uploadProgress.append(report);
  draw(false);
  unfinished += 1;
  addEventListener("deleting-base", stopIfDeleted);
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  removeEventListener("deleting-base", stopIfDeleted);
  unfinished -= 1;
  draw(true);
  dispatchEvent(new Event("uploaded"));
  if (!tally.refused.length) return report.classList.add("clean");
  const retry = () => decide(tally.refused, batch).then(() => report.remove());
  report.append(h("div.row", button("Try these again", retry, { look: "small", symbol: "retry" })));
  if (!report.isConnected)
    toast("bad", `${count(tally.refused.length, "file")} could not be added. See Documents.`);
}

function summary({ total, added, replaced, unchanged, refused }, ended, control) {
  const done = added + replaced + unchanged + refused.length;
  const outcome = [
    (added || !done) && `${count(added, "file")} added`,
    replaced && `${count(replaced, "file")} replaced`,
    unchanged && `${count(unchanged, "file")} unchanged`,
    refused.length && `${count(refused.length, "file")} not added`,
    done < total && `${number(total - done)} not sent`,
  ];
  const text = ended
    ? outcome.filter(Boolean).join(", ")
    : `Uploading: ${number(done)} of ${count(total, "file")}`;
  const reasons = refused
    .slice(0, LISTED)
    .map(({ source, reason }) => h("li", h("strong", source), ": ", withCode(reason)));
  if (refused.length > LISTED)
    reasons.push(h("li", `And ${number(refused.length - LISTED)} more.`));
  return [
    h("div.row.spread", h("strong", { role: ended && "status" }, text), control),
    !ended && h("progress", { value: done || null, max: total, "aria-label": "Upload" }),
    reasons.length > 0 && h("ul.refusals", reasons),
  ];
}
