// The ways to add documents: pickers, a web address, and dropping anywhere in the window.

import { address, link } from "../core/address.js";
import { get, send } from "../core/api.js";
import { h } from "../core/dom.js";
import { may, session } from "../core/session.js";
import { button, field } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { toast } from "../ui/notices.js";
import { dropped, picked } from "./dropped.js";
import { add } from "./uploads.js";

export function addButtons() {
  const onchange = ({ target }) => {
    add(picked(target.files));
    target.value = "";
  };
  const files = h("input", { type: "file", multiple: true, hidden: true, onchange });
  const folder = h("input", { type: "file", webkitdirectory: true, hidden: true, onchange });
  return [
    button("Add files", () => files.click(), { look: "primary", symbol: "upload" }),
    button("Add a folder", () => folder.click(), { symbol: "folder" }),
    button("Add a URL", () => addAddress(), { symbol: "globe" }),
    files,
    folder,
  ];
}

export function addAddress(value) {
  const input = h("input", {
    name: "url",
    inputmode: "url",
    required: true,
    placeholder: "https://",
    value,
  });
  const body = field(
    "Web address",
    input,
    "A web page, or a file such as a PDF. The server fetches it.",
  );
  const act = async (fields) => {
    const typed = fields.url.trim();
    const url = typed.includes("://") ? typed : `https://${typed}`;
    const kb_name = session.base;
    const source_prefix = url.split("#")[0];
    const { items } = await get("documents", { kb_name, source_prefix }).catch(() => ({
      items: [],
    }));
    const earlier = items.find(({ source }) => source === source_prefix);
    const isNamed = earlier && earlier.name !== earlier.title && !/#[/!]/.test(url);
    await send("POST", "ingest", { url, kb_name, name: isNamed ? earlier.name : undefined });
    dispatchEvent(new Event("uploaded"));
  };
  return dialog({ title: "Add a URL", body, confirm: "Add", act });
}

export function acceptDrops() {
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  const invite = (on) => document.body.classList.toggle("dropping", on);
  let ours = false; // Chromium offers a page image that is dragged as a file
  addEventListener("dragstart", () => (ours = true));
  addEventListener("dragend", () => (ours = false));
  const welcome = (event) => {
    if (ours || !hasFiles(event)) return;
    event.preventDefault();
    invite(may("write"));
  };
  for (const name of ["dragenter", "dragover"]) addEventListener(name, welcome);
  addEventListener("dragleave", (event) => event.relatedTarget || invite(false));
  addEventListener("drop", (event) => {
    if (ours || !hasFiles(event)) return;
    event.preventDefault();
    invite(false);
    if (!may("write")) return toast("warn", "You may read this knowledge base, but not add to it.");
    const { page, id } = address();
    if (page !== "documents" || id) location.hash = link("documents");
    add(dropped(event.dataTransfer));
  });
}
