// A document's status, in plain words.

import { h } from "../core/dom.js";

export const STATUSES = {
  ready: { tone: "good", label: "Ready", meaning: "Every page was read and can be found." },
  searchable: {
    tone: "busy",
    label: "Searchable",
    meaning: "Its words can be found; the rest is in work.",
  },
  queued: { tone: "idle", label: "Queued", meaning: "It is stored, and waits to be read." },
  partial: { tone: "warn", label: "Partial", meaning: "Some of it could not be read." },
  failed: { tone: "bad", label: "Failed", meaning: "It could not be read." },
};

const CANCELLED = { tone: "idle", label: "Cancelled", meaning: "It was not read." };

export const statusOf = ({ status, error }) =>
  status === "failed" && error?.code === "cancelled" ? CANCELLED : STATUSES[status];

export function statusBadge(doc) {
  const { tone, label, meaning } = statusOf(doc);
  return h(`span.badge.${tone}`, { title: meaning }, label);
}

/** A document as it is searched, read and downloaded, which may be an earlier version. */
export const served = (doc) => (doc.previous ? { ...doc, problems: [], ...doc.previous } : doc);
