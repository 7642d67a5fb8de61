// Call the HTTP API. A failure is an Error whose message says what to do.

const UNREACHABLE = "The server does not answer. Check that it runs, and that you are online.";

/** Relative, so that the console also works under a proxy's path. Empty values are left out. */
export function url(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** A tag for templates: path`documents/${id}` escapes what it is given. */
export function path(pieces, ...values) {
  return String.raw(pieces, ...values.map(encodeURIComponent));
}

export async function get(route, query, signal) {
  return (await request("GET", url(route, query), undefined, signal)).json();
}

export async function send(method, route, body, signal) {
  const reply = await request(method, route, body, signal);
  return reply.status === 204 ? null : reply.json();
}

/** Yield server-sent events as `[name, data]`, up to `done`. Any other ending throws. */
export async function* events(method, route, body, signal) {
  const reply = await request(method, route, body, signal);
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (true) {
    const { value } = await reader.read().catch(() => signal.throwIfAborted() ?? {});
    if (value === undefined) throw new Error("The connection to the server was lost.");
    const blocks = (rest + value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, name, text] = block.match(/^event: (\w+)\ndata: (.*)$/s) ?? [];
      if (!name) continue; // a heartbeat
      const data = JSON.parse(text);
      if (name === "error") throw failure(data.error);
      yield [name, data];
      if (name === "done") return;
    }
  }
}

async function request(method, route, body, signal) {
  const options = { method, body, signal };
  if (body && !(body instanceof FormData)) {
    options.body = JSON.stringify(body);
    options.headers = { "Content-Type": "application/json" };
  }
  const reply = await fetch(route, options).catch(() => {
    signal?.throwIfAborted();
    throw new Error(UNREACHABLE);
  });
  if (reply.ok) return reply;
  const fromProxy = { message: `The server, or a proxy before it, replied ${reply.status}.` };
  const said = await reply.json().catch(() => null);
  throw failure(said?.error ?? fromProxy);
}

function failure({ code, message, request_id }) {
  if (code === "unauthorized") dispatchEvent(new Event("unauthorized"));
  const reference = code === "internal" ? ` Look for the request ${request_id}.` : "";
  return Object.assign(new Error(message + reference), { code });
}
