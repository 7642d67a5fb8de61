// Say when a reply rests on less than everything.

import { link } from "../core/address.js";
import { h } from "../core/dom.js";
import { count, partName } from "../core/format.js";
import { may } from "../core/session.js";
import { banner, withCode } from "../ui/notices.js";

/** Each has a `gist`, a `cause`, and perhaps a page that helps. */
export function warnings({ degraded, pending, notices = [] }) {
  const health = may("operator") && ["overview", "Check health"];
  const outages = degraded.map(({ part, reason }) => {
    if (reason.includes("[unsupported]"))
      return { gist: "Part of this is not supported.", cause: reason };
    if (part === "llm")
      return { gist: "The language model had a problem.", cause: reason, help: health };
    const cause = `It ran without the ${partName(part).toLowerCase()} (${reason}).`;
    return { gist: "This may be incomplete.", cause, help: health };
  });
  const waiting = `${count(pending, "document")} ${pending === 1 ? "is" : "are"} still being read`;
  const unread = {
    gist: "",
    cause: `${waiting}, so there may be more to find.`,
    help: ["documents", "See progress"],
  };
  return [
    ...outages,
    ...notices.map(({ message }) => ({ gist: "", cause: message })),
    ...(pending > 0 ? [unread] : []),
  ];
}

export const caveats = (reply) =>
  warnings(reply).map(({ gist, cause, help }) => {
    const anchor = help && h("a", { href: link(help[0]) }, help[1]);
    return banner(
      gist ? "warn" : "info",
      gist && h("strong", `${gist} `),
      withCode(cause),
      " ",
      anchor,
    );
  });
