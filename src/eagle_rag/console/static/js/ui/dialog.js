// Questions that need an answer before the user goes on.

import { fill, h, submitted } from "../core/dom.js";
import { button } from "./controls.js";
import { fault } from "./notices.js";

/**
 * Resolves to true once `act`, which gets the form's named fields, has succeeded; if it throws,
 * the dialog stays open and says why. Resolves to false if the user declines.
 */
export function dialog({ title, body, confirm, decline = "Cancel", danger = false, act }) {
  const problem = h("div");
  const go = h(danger ? "button.danger.solid" : "button.primary", confirm);
  const onsubmit = submitted(async (fields) => {
    go.disabled = true;
    try {
      await act?.(fields);
      element.close("done");
    } catch (error) {
      fill(problem, fault(error));
    }
    go.disabled = false;
  });
  const actions = h(
    "div.row.end",
    decline && button(decline, () => go.disabled || element.close()),
    go,
  );
  const form = h("form.stack", { onsubmit }, h("h2", title), body, problem, actions);
  // Escape must not lose the outcome of an action, or something that is shown only once.
  const oncancel = (event) => (go.disabled || !decline) && event.preventDefault();
  const element = h("dialog.modal", { "aria-label": title, oncancel }, form);
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "done");
    });
  });
}
