// Buttons and fields.

import { aria, debounced, h } from "../core/dom.js";
import { icon } from "./icons.js";
import { toast } from "./notices.js";

/**
 * `act` may be slow and may throw: a second click waits, and an error is shown.
 * @param {unknown} label
 * @param {(element: HTMLButtonElement) => unknown} act
 * @param {{look?: string, symbol?: string, [attribute: string]: unknown}} options
 */
export function button(label, act, { look, symbol, ...attributes } = {}) {
  const element = h(
    "button",
    { type: "button", class: look?.replaceAll(".", " "), onclick, ...attributes },
    symbol && icon(symbol),
    label,
  );
  async function onclick({ detail }) {
    // The second half of a double click would land on whatever has taken the first one's place.
    if (element.ariaBusy || (detail > 1 && !("repeats" in element.dataset))) return;
    element.ariaBusy = "true";
    try {
      await act(element);
    } catch (error) {
      if (error.name !== "AbortError") toast("bad", error.message);
    }
    element.ariaBusy = null;
  }
  return element;
}

export const download = (label, href, look = "") =>
  h("a", { class: `button ${look}`, href, download: true }, icon("download"), label);

export function iconButton(symbol, label, act, attributes) {
  const named = { "aria-label": label, title: label };
  return button(null, act, { look: "quiet.square", symbol, ...named, ...attributes });
}

export function copyButton(text) {
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("good", "Copied.");
  };
  // Browsers offer a clipboard only on HTTPS and on this machine.
  return navigator.clipboard && button("Copy", copy, { look: "quiet.small", symbol: "copy" });
}

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const textField = (label, name, attributes, hint) =>
  field(label, h("input", { name, autocomplete: "off", ...attributes }), hint);

export const checkField = (label, name) =>
  h("label.check", h("input", { type: "checkbox", name }), label);

/** `choices` is a list of [value, label]. */
export function options(choices, chosen) {
  return choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label));
}

export function select(label, choices, chosen, change) {
  const onchange = (event) => change(event.target.value);
  return h("select", { "aria-label": label, onchange }, options(choices, chosen));
}

export function filterBox(label, value, change) {
  const attributes = { type: "search", "aria-label": label, placeholder: label, value };
  const oninput = debounced((text) => change(text.trim()));
  const onkeydown = (event) => event.key === "Enter" && event.preventDefault(); // no dialog's "OK"
  return h("div.filter-box", icon("search"), h("input", { ...attributes, oninput, onkeydown }));
}

/** One of a few choices, all in sight. */
export function segments(label, choices, chosen, change) {
  const buttons = choices.map(([value, ...content]) => {
    const choose = (pressed) => {
      for (const other of buttons) aria(other, "pressed", other === pressed);
      change(value);
    };
    return button(content, choose, { "aria-pressed": `${value === chosen}`, "data-key": value });
  });
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}
