// Questions that need an answer before the user goes on.

import { fill, h, submitted } from "../core/dom.js";
import { button } from "./controls.js";
import { fault } from "./notices.js";

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {unknown} body
 * @property {string} confirm
 * @property {string} [other] A second way to go on.
 * @property {string | null} [decline] With null, only `confirm` closes it.
 * @property {boolean} [danger]
 * @property {(fields: any) => unknown} [act] If it throws, the dialog says why.
 */

/**
 * Resolves to the label of the way that was taken, or to "" if the user declines.
 * @param {Question} question
 * @returns {Promise<string>}
 */
export function dialog({ title, body, confirm, other, decline = "Cancel", danger = false, act }) {
  const problem = h("div");
  const go = h(danger ? "button.danger.solid" : "button.primary", confirm);
  const onsubmit = submitted(async (fields) => {
    go.disabled = true;
    try {
      await act?.(fields);
      element.close(confirm);
    } catch (error) {
      fill(problem, fault(error));
    }
    go.disabled = false;
  });
  // Nothing may lose the outcome of an action, or something that is shown only once.
  const mustStay = () => go.disabled || !decline;
  const leave = () => mustStay() || element.close();
  const actions = h(
    "div.row.end",
    decline && button(decline, leave),
    other && button(other, () => element.close(other)),
    go,
  );
  const form = h("form.stack", { onsubmit }, h("h2", title), body, problem, actions);
  const oncancel = (event) => mustStay() && event.preventDefault();
  const element = h("dialog.modal", { "aria-label": title, oncancel }, form);
  const { promise, resolve } = Promise.withResolvers();
  element.addEventListener("close", () => {
    // A browser lets no page refuse a second Escape.
    if (!element.returnValue && mustStay()) return element.showModal();
    removeEventListener("navigated", leave);
    element.remove();
    resolve(element.returnValue);
  });
  addEventListener("navigated", leave);
  document.body.append(element);
  element.showModal();
  return promise;
}
