// Add a source, or change one.

import { send } from "../core/api.js";
import { h } from "../core/dom.js";
import { commaList, duration, linesOf } from "../core/format.js";
import { session } from "../core/session.js";
import { field, options, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { readersField, readersOf } from "./readers.js";

const ADDRESSES =
  "Such as https://example.com/docs/, davs://ann@host/files/, git+https://host/repo#main, " +
  "imaps://ann@host/INBOX, s3://bucket/prefix, rclone:remote:path, or a folder on the server.";
const OPTIONS = "One name=value on each line. A bucket takes endpoint, region and access_key_id.";
const lines = (name, values) => h("textarea", { name, rows: 2 }, values.join("\n"));

export function sourceForm(source) {
  const every = source ? (source.every ?? 0) : 3600;
  const periods = [...new Set([0, 900, 3600, 86400, every])].map((seconds) => [
    seconds,
    seconds ? `Every ${duration(seconds)}` : "Only when asked",
  ]);
  const kept = source?.secret && `Leave it empty to keep the one that is ${source.secret}.`;
  const saved = Object.entries(source?.options ?? {}).map((pair) => pair.join("="));
  const body = [
    textField(
      "Address",
      "address",
      { required: true, value: source?.place, readonly: !!source },
      !source && ADDRESSES,
    ),
    textField(
      "Password or token",
      "secret",
      { type: "password", autocomplete: "new-password" },
      kept || "If it needs one. It is stored encrypted.",
    ),
    field("Run", h("select", { name: "every" }, options(periods, every))),
    readersField(source?.readers ?? null),
    h(
      "details",
      h("summary.muted", "Tags, patterns and options"),
      h(
        "div.stack",
        textField("Tags", "tags", { value: source?.tags.join(", ") }, "Separate them with commas."),
        field(
          "Leave out",
          lines("ignore", source?.ignore ?? []),
          "One pattern on each line, such as *.log.",
        ),
        field("Options", lines("options", saved), OPTIONS),
      ),
    ),
  ];
  const act = (fields) => {
    const readers = readersOf(fields);
    const isAsBefore = `${readers}` === `${source?.readers ?? "everyone"}`;
    return send("POST", "sources", {
      address: fields.address.trim(),
      kb_name: source?.kb_name ?? session.base,
      every: Number(fields.every),
      secret: fields.secret || undefined,
      readers: isAsBefore ? undefined : readers, // or single documents would lose their own
      tags: commaList(fields.tags),
      ignore: linesOf(fields.ignore),
      options: optionsOf(fields.options, source?.options ?? {}),
    });
  };
  return dialog({
    title: source ? "Edit the source" : "Add a source",
    body,
    confirm: "Save and run",
    act,
  });
}

/** The server keeps an option that is not named, so one that was taken out is sent empty. */
function optionsOf(text, before) {
  const given = linesOf(text).map((line) => {
    const [, name, value] = line.match(/^(.+?)\s*=\s*(.*)$/) ?? [];
    if (!name) throw new Error(`Write the option “${line}” as name=value.`);
    return [name, value];
  });
  return Object.fromEntries([...Object.keys(before).map((name) => [name, ""]), ...given]);
}
