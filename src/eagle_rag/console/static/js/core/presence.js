// Notice that the server has gone, or that this browser is no longer signed in as it was.

import { get, send } from "./api.js";
import { session } from "./session.js";

const [EVERY, PATIENCE] = [3000, 6000]; // ms
const tabs = new BroadcastChannel("session");

export const connection = { isLost: false };

export function watchPresence() {
  addEventListener("unauthorized", look);
  tabs.addEventListener("message", () => leave("You signed out in another tab."));
  const beat = async () => {
    if (!document.hidden) await look();
    setTimeout(beat, EVERY);
  };
  setTimeout(beat, EVERY);
}

async function look() {
  const now = await get("console/caller", {}, AbortSignal.timeout(PATIENCE)).catch(() => null);
  if (connection.isLost !== !now) {
    connection.isLost = !now;
    dispatchEvent(new Event("connection"));
  }
  if (!now || session.changingKey || JSON.stringify(now.caller) === JSON.stringify(session.caller))
    return;
  const why =
    session.caller.id === "owner" ? "This server now needs a key." : "You are signed out.";
  leave(now.caller ? "" : (now.problem ?? why));
}

/** A reload forgets all that was on screen, and ends every stream. */
function leave(reason) {
  if (reason) sessionStorage.setItem("farewell", sessionStorage.getItem("farewell") ?? reason);
  location.reload();
}

export async function signOut() {
  session.changingKey = true;
  await send("DELETE", "session").finally(() => (session.changingKey = false));
  tabs.postMessage("out");
  addEventListener("pagehide", () => sessionStorage.clear());
  location.reload();
}

/** Why this tab was signed out. It is told once. */
export function farewell() {
  const reason = sessionStorage.getItem("farewell");
  sessionStorage.removeItem("farewell");
  return reason;
}
