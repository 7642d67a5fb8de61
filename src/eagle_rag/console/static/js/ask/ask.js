// A conversation. The server keeps it, and the address names it.

import { address, link, remember } from "../core/address.js";
import { get, path, unlessGone } from "../core/api.js";
import { fill, h, refill, submitted } from "../core/dom.js";
import { hex } from "../core/format.js";
import { chooseBase, session } from "../core/session.js";
import { iconButton } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { fault } from "../ui/notices.js";
import { answer, underWay } from "./answering.js";
import { addressedScope, scopeBar, scopeFields } from "./scope.js";
import { sourcePanel } from "./source.js";
import { turnContent } from "./turn.js";
import { welcome } from "./welcome.js";

export function askPage({ id, signal }) {
  const conversation_id = id ?? newId();
  const scope = addressedScope();
  const bar = scopeBar(scope, () => remember(scope));
  const panel = sourcePanel(signal);
  const thread = h("div.thread", { role: "log", "aria-label": "Conversation" });
  const greeting = h("div.greeting", !id && welcome(signal));
  const refusal = h("div");
  const entry = h("textarea", { rows: 1, "aria-label": "Question", dir: "auto", onkeydown });
  const go = h("button.primary.square", { "aria-label": "Ask", title: "Ask" }, icon("up"));
  const stop = iconButton("stop", "Stop", () => answering()?.abort(), { look: "square" });
  const afresh = { href: link("ask"), "aria-label": "New conversation", title: "New conversation" };
  const restart = h("a.button.quiet.square", afresh, icon("plus"));
  const tools = h("div.composer-tools", bar.element, restart, go, stop);
  const composer = h("form.composer", { onsubmit: submitted(submit) }, entry, tools);
  const answering = () => underWay.get(conversation_id)?.stopper;
  let isFollowing = false; // the answer is kept in view, until the user scrolls

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  }

  async function submit() {
    await loaded;
    const question = entry.value.trim();
    if (!question || answering()) return;
    entry.value = "";
    ask(show({ question }));
  }

  function ask(turn) {
    fill(greeting);
    fill(refusal);
    remember(scope, conversation_id);
    isFollowing = true;
    answer(turn, { query: turn.question, conversation_id, ...scopeFields(scope) });
  }

  function show(turn) {
    const element = h("article.turn");
    const again = () => answering() || ask(turn.reply ? show({ question: turn.question }) : turn);
    const draw = () => {
      refill(element, turnContent(turn, { panel, again, conversation_id, scope }));
      element.ariaBusy = turn.stopper ? "true" : null;
    };
    turn.changed = () => {
      if (signal.aborted) return;
      if (turn.error?.status === 422) return takeBack(turn, element);
      draw();
      showControls();
      const first = turn.reply?.citations[0];
      if (first) panel.offer(first, element.querySelector(".source-link"));
      else if (!turn.stopper) panel.close();
      if (isFollowing) element.scrollIntoView();
    };
    thread.append(element);
    draw();
    return turn;
  }

  /** A question that is refused as it stands returns to the box, to be changed. */
  function takeBack(turn, element) {
    underWay.delete(conversation_id);
    element.remove();
    entry.value ||= turn.question;
    fill(refusal, fault(turn.error));
    showControls();
  }

  function showControls() {
    const focused = go === document.activeElement || stop === document.activeElement;
    const isNew = !thread.firstChild;
    [go.hidden, stop.hidden, restart.hidden] = [!!answering(), !answering(), isNew];
    entry.placeholder = isNew ? "Ask a question…" : "Ask a follow-up…";
    if (focused) entry.focus();
  }

  async function load() {
    const unsaved = underWay.get(id);
    const mayLack = (error) => (unsaved ? unlessGone(error) : Promise.reject(error));
    const saved = await get(path`conversations/${id}`, {}, signal).catch(mayLack);
    if (saved) adopt(saved.scope);
    for (const { number, question, answer, feedback } of saved?.turns ?? []) {
      const reply = answer && { ...answer, turn: number };
      if (number !== unsaved?.reply?.turn) show({ question, reply, feedback, withheld: !answer });
    }
    if (unsaved) show(unsaved);
    isFollowing = true;
    thread.lastElementChild?.scrollIntoView();
    showControls();
  }

  /** A conversation goes on where it looked before, unless the address says where. */
  function adopt({ kb_names, tags, document_ids }) {
    if (session.bases.includes(kb_names?.[0])) chooseBase(kb_names[0]);
    if (address().params.size) return;
    remember(Object.assign(scope, { tag: tags ?? [], doc: document_ids ?? [] }));
    bar.draw();
  }

  const loaded = id && load().catch((error) => signal.aborted || fill(refusal, fault(error)));
  for (const name of ["wheel", "touchmove"])
    addEventListener(name, () => (isFollowing = false), { signal, passive: true });
  showControls();
  entry.dataset.first = "";
  const dock = h("div.dock.stack", refusal, composer);
  return h(
    "div.split",
    h("div.conversation", h("h1.unseen", "Ask"), greeting, thread, dock),
    panel.element,
  );
}

/** Not `randomUUID`, which a page without TLS lacks. */
function newId() {
  return hex(crypto.getRandomValues(new Uint8Array(8)));
}
