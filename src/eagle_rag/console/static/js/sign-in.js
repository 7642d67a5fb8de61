// Sign in through the provider, or with a key. Either is kept in a cookie that scripts cannot read.

import { send } from "./core/api.js";
import { fill, h, submitted } from "./core/dom.js";
import { farewell } from "./core/presence.js";
import { brand } from "./sidebar.js";
import { field } from "./ui/controls.js";
import { banner, fault } from "./ui/notices.js";

/** The way back from the provider ends at the front page, so go on to the one that was asked for. */
export function resumeVisit() {
  const wanted = sessionStorage.getItem("wanted");
  sessionStorage.removeItem("wanted");
  if (wanted && !location.hash) history.replaceState(null, "", wanted);
}

export function signInPage({ has_provider, problem: refusal }) {
  const before = farewell() ?? refusal;
  if (location.hash) sessionStorage.setItem("wanted", location.hash);
  const problem = h("div", before && banner("bad", before));
  const wrong = "This key is unknown or revoked. Check that you copied all of it.";
  const onsubmit = submitted(({ key }) =>
    send("POST", "session", { key }).then(
      () => location.reload(),
      (error) => fill(problem, error.code === "unauthorized" ? banner("bad", wrong) : fault(error)),
    ),
  );
  const entry = h("input", {
    type: "password",
    name: "key",
    required: true,
    autofocus: !has_provider,
    autocomplete: "current-password",
  });
  const help = [
    "No key? Ask whoever runs this server. If that is you, run ",
    h("code", "eagle-rag keys create NAME --role admin"),
  ];
  const byKey = h(
    "form.stack",
    { onsubmit },
    field("Key", entry),
    h(has_provider ? "button" : "button.primary", "Sign in"),
    !has_provider && h("p.muted", help),
  );
  const ways = has_provider
    ? [
        h("a.button.primary", { href: "auth/sign-in" }, "Sign in with your company account"),
        h("details", h("summary.muted", "Use a key"), byKey),
      ]
    : byKey;
  return h("main.gate", brand(), h("div.card.stack", h("h1", "Sign in"), problem, ways));
}
