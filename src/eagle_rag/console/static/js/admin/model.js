// Choose the language model that writes answers.

import { reopen } from "../core/address.js";
import { get, send } from "../core/api.js";
import { fill, h, submitted } from "../core/dom.js";
import { button, field, options, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { heading } from "../ui/layout.js";
import { banner, fault, toast, withCode } from "../ui/notices.js";

const ROUTE = "admin/language-model";
const PROVIDERS = [
  ["openai", "OpenAI, or any server with its protocol"],
  ["deepseek", "DeepSeek"],
  ["qwen", "Qwen"],
  ["ollama", "Ollama"],
];
const FIELDS = { model: "the model", base_url: "the address", api_key: "the key" }; // by setting
const HAVE_A_DEFAULT = ["deepseek", "qwen"];

export function modelPage({ signal }) {
  const content = h("div.stack", h("div.loading", "Loading…"));
  get(ROUTE, {}, signal).then(
    (choice) => fill(content, state(choice), choice.origin !== "settings" && form(choice)),
    (error) => fill(content, fault(error)),
  );
  const about =
    "With one, answers are written, and passages go to its server. Without, they are quotes.";
  return h("div.page.narrow", heading("Language model", about), content);
}

function state({ origin, model, base_url }) {
  if (!origin) return banner("info", "None is chosen, so answers are quoted from your documents.");
  const fixed =
    origin === "settings" &&
    withCode(" The setting `llm` names it, and so wins over a choice here.");
  return banner("info", "Answers are written by ", h("strong", model), ` at ${base_url}.`, fixed);
}

function form(choice) {
  const [entries, outcome] = [h("div.stack"), h("div", { role: "status" })];
  const onchange = () => draw(provider.value === choice.provider ? choice : {});
  const provider = h("select", { name: "provider", onchange }, options(PROVIDERS, choice.provider));

  function draw({ model = "", base_url = "", has_key = false }) {
    const required = !HAVE_A_DEFAULT.includes(provider.value);
    const key = has_key
      ? "Leave it empty to keep the one that is stored."
      : "It is stored encrypted, and never shown again.";
    fill(outcome);
    fill(
      entries,
      textField(
        "Model",
        "model",
        { value: model, required },
        !required && "Or the provider's usual one.",
      ),
      textField("Key", "api_key", { type: "password", autocomplete: "new-password" }, key),
      textField("Address", "base_url", { value: base_url, type: "url" }, "Or the provider's own."),
    );
  }

  /** Only a model that answers is saved. */
  async function check(isToSave) {
    if (!element.reportValidity()) return;
    const fields = Object.fromEntries(new FormData(element));
    const wanted = { ...fields, api_key: fields.api_key || undefined };
    fill(outcome, h("div.loading", "Asking the model…"));
    try {
      const { ok, error, tools } = await send("POST", `${ROUTE}/test`, wanted);
      if (!ok)
        throw new Error(
          error.replace(/llm\.(\w+)/g, (all, name) => FIELDS[name] ?? all).replace(/^llm /, "It "),
        );
      const plain =
        tools !== "called" && " It did not use a tool, so it may not look things up or calculate.";
      fill(outcome, banner(plain ? "warn" : "good", "It works.", plain));
      if (!isToSave) return;
      await send("PUT", ROUTE, wanted);
      toast("good", "Saved. The next answer is written by it.");
      reopen();
    } catch (error) {
      fill(outcome, fault(error));
    }
  }

  const element = h(
    "form.card.stack",
    { onsubmit: submitted(() => check(true)) },
    field("Provider", provider),
    entries,
    outcome,
    h(
      "div.row.end",
      choice.origin && button("Stop using it", forget, { look: "danger" }),
      button("Test", () => check(false)),
      h("button.primary", "Test and save"),
    ),
  );
  draw(choice);
  return element;
}

async function forget() {
  const body = h("p", "Its key is forgotten, and answers are quotes again.");
  const act = () => send("DELETE", ROUTE);
  if (await dialog({ title: "Stop using it?", body, confirm: "Stop", danger: true, act })) reopen();
}
