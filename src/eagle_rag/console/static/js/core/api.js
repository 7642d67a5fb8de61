// Call the HTTP API. A failure is an Error whose message says what to do.

const UNREACHABLE = "The server does not answer. Check that it runs, and that you are online.";
const [TO_READ, TO_CHANGE] = [30000, 180000]; // ms until a reply begins; an upload has no limit
const MOST = 500; // items in one reply

/** Relative, so that the console also works under a proxy's path. Empty values are left out. */
export function url(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values].flat().map((value) => [name, value]),
  );
  const given = pairs.filter(([, value]) => value != null && value !== "");
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

/** A tag for templates: path`documents/${id}` escapes what it is given. */
export function path(pieces, ...values) {
  return String.raw(pieces, ...values.map(encodeURIComponent));
}

export async function get(route, query, signal) {
  return (await request("GET", url(route, query), undefined, signal)).json();
}

/** Every item of a list that is paged. */
export async function getAll(route, query, signal) {
  const all = [];
  while (true) {
    const { items, total } = await get(
      route,
      { ...query, limit: MOST, offset: all.length },
      signal,
    );
    all.push(...items);
    if (!items.length || all.length >= total) return all;
  }
}

/** For deleting: what is gone already is no fault. */
export function unlessGone(error) {
  if (error.code !== "not_found") throw error;
}

export const unreachable = () => new Error(UNREACHABLE);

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
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    signal.throwIfAborted();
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
  const late = new AbortController();
  const options = { method, body, signal: AbortSignal.any([late.signal, signal ?? late.signal]) };
  const isUpload = body instanceof FormData;
  const json = body &&
    !isUpload && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const timer = isUpload
    ? 0
    : setTimeout(() => late.abort(), method === "GET" ? TO_READ : TO_CHANGE);
  const reply = await fetch(route, { ...options, ...json })
    .catch(() => {
      signal?.throwIfAborted();
      throw unreachable();
    })
    .finally(() => clearTimeout(timer));
  if (reply.ok) return reply;
  const fromProxy = { message: `The server, or a proxy before it, replied ${reply.status}.` };
  const said = await reply.json().catch(() => null);
  throw Object.assign(failure(said?.error ?? fromProxy), { status: reply.status });
}

function failure({ code, message, request_id }) {
  if (code === "unauthorized") dispatchEvent(new Event("unauthorized"));
  const reference = code === "internal" ? ` Look for the request ${request_id}.` : "";
  return Object.assign(new Error(message + reference), { code });
}
