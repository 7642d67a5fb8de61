// Build elements. A string child is always text, never markup.

/**
 * `h("a.button.primary", {href}, "Label")`. The attributes are optional; `onclick` listens.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag | `${Tag}.${string}`} name
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(name, ...children) {
  const [tag, ...classes] = name.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function build(element, classes, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  if (classes.length) element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace the children. Lists are flattened, and `false` and `null` are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c !== false && c != null));
  return element;
}

/** As `fill`, but the keyboard keeps its place, on the new element that has the same meaning. */
export function refill(element, ...children) {
  const focused = element.contains(document.activeElement) && meaning(document.activeElement);
  fill(element, children);
  if (!focused) return;
  const controls = [
    ...element.querySelectorAll("a, button:enabled, input, select, summary, [tabindex]"),
  ];
  const heir = controls.find((control) => meaning(control) === focused);
  (heir ?? element.closest("main"))?.focus({ preventScroll: true });
}

function meaning(control) {
  const { dataset, href, ariaLabel, textContent } = control;
  return `${control.closest("[data-key]")?.dataset.key} ${dataset.key ?? href ?? ariaLabel ?? textContent}`;
}

/** A submit handler that keeps the browser on the page, and passes the form's named fields. */
export function submitted(act) {
  return (event) => {
    event.preventDefault();
    act(Object.fromEntries(new FormData(event.target)));
  };
}

/** Call `act` once typing pauses. */
export function debounced(act) {
  let timer;
  return (event) => {
    clearTimeout(timer);
    timer = setTimeout(() => event.target.isConnected && act(event.target.value), 200);
  };
}

/** Set a state that screen readers announce, such as "pressed". */
export function aria(element, state, value) {
  element.setAttribute(`aria-${state}`, `${value}`);
  return element;
}
