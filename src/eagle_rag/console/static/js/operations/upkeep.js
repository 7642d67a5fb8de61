// Rebuild, verify, compact and back up. Each but the last is a job, whose page shows how it goes.

import { link } from "../core/address.js";
import { get, path, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { may, session } from "../core/session.js";
import { button, checkField, download } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { card, heading } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { banner, withCode } from "../ui/notices.js";

async function begin(route, body) {
  location.hash = link("jobs", (await send("POST", route, body)).job_id);
}

export function upkeepPage({ signal }) {
  const load = () => get(path`knowledge_bases/${session.base}`, {}, signal);
  const verify = (label, repair) => button(label, () => begin("admin/verify", { repair }));
  const restoring = "To restore it into an empty home, run `eagle-rag restore FILE`.";
  return h(
    "div.page.narrow",
    heading("Upkeep"),
    may("admin") &&
      card(`Rebuild ${session.base}`, live(signal, load, state, 5)[0], button("Rebuild", rebuild)),
    may("operator") && [
      card(
        "Verify",
        h("p", "Compares the database, the originals and the index. A repair mends what differs."),
        verify("Verify", false),
        verify("Verify and repair", true),
      ),
      card(
        "Backup",
        h("p", "One file with every knowledge base, key and conversation. ", withCode(restoring)),
        download("Download a backup", "admin/backup"),
      ),
      card(
        "Compact",
        h("p", "Frees the space that deleted documents left. This also runs by itself."),
        button("Compact", () => begin("admin/compact")),
      ),
    ],
  );
}

function state({ model, next_model, notice }) {
  const now = next_model ? `It is being rebuilt with ${next_model}.` : notice;
  const uses = model && ` Its text encoder is ${model}.`;
  return [
    h("p", "Indexes its passages again. Searches go on meanwhile.", uses),
    now && banner("info", withCode(now)),
  ];
}

function rebuild() {
  const body = checkField("Also read the original files again, which takes longer", "reparse");
  const act = ({ reparse }) =>
    begin(path`knowledge_bases/${session.base}/rebuild`, { reparse: !!reparse });
  return dialog({ title: `Rebuild ${session.base}?`, body, confirm: "Rebuild", act });
}
