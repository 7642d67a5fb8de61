// Mark an answer as good or bad.

import { path, send } from "../core/api.js";
import { aria } from "../core/dom.js";
import { iconButton, textField } from "../ui/controls.js";
import { dialog } from "../ui/dialog.js";
import { toast } from "../ui/notices.js";

const SHARED = "Admins can now see this question and its answer.";

export function ratingButtons(turn, conversation_id) {
  const route = path`conversations/${conversation_id}/turns/${turn.reply.turn}/feedback`;
  const buttons = new Map([
    ["good", iconButton("like", "Good answer", () => toggle("good"))],
    ["bad", iconButton("dislike", "Bad answer", () => toggle("bad"))],
  ]);

  async function save(method, body) {
    turn.feedback = (await send(method, route, body)).feedback;
    draw();
  }

  async function toggle(rating) {
    if (turn.feedback?.rating === rating) return save("DELETE");
    if (rating === "good") return save("PUT", { rating }).then(() => toast("good", SHARED));
    const hint = "Optional. Admins will see it, with this question and its answer.";
    const body = textField("What should it have said?", "comment", {}, hint);
    const act = ({ comment }) => save("PUT", { rating, comment });
    await dialog({ title: "A bad answer", body, confirm: "Send", act });
  }

  function draw() {
    for (const [rating, control] of buttons)
      aria(control, "pressed", turn.feedback?.rating === rating);
  }

  draw();
  return [...buttons.values()];
}
