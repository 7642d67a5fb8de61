// A conversation. The server keeps it, and the address names it.

import { link } from "../core/address.js";
import { events, get, path } from "../core/api.js";
import { fill, h, submitted } from "../core/dom.js";
import { session } from "../core/session.js";
import { button, iconButton } from "../ui/controls.js";
import { icon } from "../ui/icons.js";
import { fault } from "../ui/notices.js";
import { scopeBar, scopeFields } from "./scope.js";
import { sourcePanel } from "./source.js";
import { turnContent } from "./turn.js";
import { welcome } from "./welcome.js";

export function askPage({ id, signal }) {
  const conversation = id ?? newId();
  const turns = [];
  const panel = sourcePanel(signal);
  const thread = h("div.thread", { role: "log", "aria-label": "Conversation" });
  const greeting = h("div.greeting", !id && welcome(signal));
  const entry = h("textarea", { rows: 1, "aria-label": "Question", dir: "auto", onkeydown });
  const go = h("button.primary.square", { "aria-label": "Ask", title: "Ask" }, icon("up"));
  const stop = iconButton("stop", "Stop", () => answering.abort(), { look: "square" });
  const restart = button("New conversation", startOver, { look: "quiet.small", symbol: "plus" });
  const tools = h("div.composer-tools", scopeBar(), restart, go, stop);
  const composer = h("form.composer", { onsubmit: submitted(submit) }, entry, tools);
  let answering = null;

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    submit();
  }

  function submit() {
    const question = entry.value.trim();
    if (!question || answering) return;
    entry.value = "";
    const turn = { question };
    turns.push(turn);
    fill(greeting);
    answer(turn, add(turn));
  }

  function add(turn) {
    const element = h("article.turn");
    thread.append(element);
    return draw(turn, element);
  }

  function draw(turn, element) {
    const retry = () => answering || answer(turn, element);
    return fill(element, turnContent(turn, panel, retry));
  }

  async function answer(turn, element) {
    answering = new AbortController();
    const ended = AbortSignal.any([signal, answering.signal]);
    const body = { query: turn.question, conversation_id: conversation, ...scopeFields() };
    history.replaceState(null, "", link("ask", conversation));
    Object.assign(turn, { text: "", steps: [], error: null, stopped: false });
    draw(turn, element).ariaBusy = "true";
    showControls();
    element.scrollIntoView();
    try {
      for await (const [name, data] of events("POST", "query/stream", body, ended)) {
        if (name === "token") turn.text += data.text;
        else if (name === "step") turn.steps.push(data);
        else turn.reply = data;
        draw(turn, element);
      }
    } catch (error) {
      Object.assign(turn, ended.aborted ? { stopped: true } : { error });
    }
    answering = null;
    draw(turn, element).ariaBusy = null;
    showControls();
    const first = turn.reply?.citations[0];
    if (first) panel.offer(first, element.querySelector(".source-link"));
    else panel.close();
  }

  function showControls() {
    const focused = [go, stop].includes(document.activeElement);
    [go.hidden, stop.hidden, restart.hidden] = [!!answering, !answering, !turns.length];
    entry.placeholder = turns.length ? "Ask a follow-up…" : "Ask a question…";
    if (focused) entry.focus();
  }

  function startOver() {
    location.hash = link("ask");
  }

  async function load() {
    const saved = await get(path`conversations/${id}`, {}, signal);
    for (const { question, answer } of saved.turns) {
      turns.push({ question, reply: answer, withheld: !answer });
      add(turns.at(-1));
    }
    showControls();
  }

  if (id) load().catch((error) => error.code === "not_found" || fill(greeting, fault(error)));
  showControls();
  entry.dataset.first = "";
  const column = h(
    "div.conversation",
    h("h1.unseen", "Ask"),
    greeting,
    thread,
    h("div.dock", composer),
  );
  return h("div.split", column, panel.element);
}

/** Not `randomUUID`, which a page without TLS lacks. */
function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(8));
  return [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
