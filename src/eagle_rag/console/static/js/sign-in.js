// Ask for a key. The server keeps it in a cookie that scripts cannot read.

import { send } from "./core/api.js";
import { fill, h, submitted } from "./core/dom.js";
import { brand } from "./sidebar.js";
import { field } from "./ui/controls.js";
import { banner, fault, withCode } from "./ui/notices.js";

export function signInPage() {
  const problem = h("div");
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
    autofocus: true,
    autocomplete: "current-password",
  });
  const help =
    "No key? Ask whoever runs this server. If that is you, run `eagle-rag keys create NAME --role admin`.";
  const form = h(
    "form.card.stack",
    { onsubmit },
    h("h1", "Sign in"),
    field("Key", entry),
    problem,
    h("button.primary", "Sign in"),
    h("p.muted", withCode(help)),
  );
  return h("main.gate", brand(), form);
}
