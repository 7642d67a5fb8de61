// Answers that are under way. They go on while the user visits other pages.

import { events } from "../core/api.js";

/** By conversation, its last question, until that has a reply, which the server then keeps. */
export const underWay = new Map();

// A reload ends an answer, and must not lose its question.
addEventListener("beforeunload", () => {
  const questions = [...underWay].map(([id, { question }]) => [id, question]);
  sessionStorage.setItem("unanswered", JSON.stringify(questions));
});
for (const [id, question] of JSON.parse(sessionStorage.getItem("unanswered") ?? "[]"))
  underWay.set(id, { question, stopped: true });

/** Each change to `turn` calls its `changed`, which whatever page shows it may set. */
export async function answer(turn, body) {
  const stopper = new AbortController();
  Object.assign(turn, { text: "", steps: [], error: null, stopped: false, stopper });
  underWay.set(body.conversation_id, turn);
  turn.changed();
  try {
    for await (const [name, data] of events("POST", "query/stream", body, stopper.signal)) {
      if (name === "token") turn.text += data.text;
      else if (name === "step") turn.steps.push(data);
      else turn.reply = data;
      if (!turn.reply) turn.changed();
    }
    underWay.delete(body.conversation_id);
  } catch (error) {
    Object.assign(turn, stopper.signal.aborted ? { stopped: true } : { error });
  }
  turn.stopper = null;
  turn.changed();
  dispatchEvent(new Event("conversations"));
}
