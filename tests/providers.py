"""A model server on loopback that speaks the OpenAI, DashScope, vLLM and rerank protocols.

    with Provider() as provider:
        settings = {"provider": "openai", "model": "scripted", "base_url": provider.url}
        provider.then(refuse(429, retry_after=1), say("Two years ", "[1]."))  # the next two calls
        provider.then(use(("search", {"query": "kettle"})))  # a reply that calls tools
        provider.always = refuse(401)  # every later call, until it is None again
        provider.key = "new"  # any other key gets a 401

Unscripted, it works: vectors are bags of words, or an image's colour, and a chat cites `[1]`.
"""

import base64
import io
import json
import re
import select
import threading
import zlib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DIMENSIONS = 64
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
COLOURS = ("red", "green", "blue")


@dataclass(frozen=True)
class Request:
    path: str
    key: str
    body: dict
    headers: dict


class Provider:
    def __init__(self, key=None, port=0):
        self.key, self.always = key, None
        self.requests = []
        self.client_left = threading.Event()  # set when a client hangs up on an endless reply
        self.stopped = threading.Event()
        self._script = deque()
        self._server = ThreadingHTTPServer(("127.0.0.1", port), _Call)
        self._server.provider = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/v1"

    def then(self, *replies):
        self._script.extend(replies)

    def reply_to(self, request):
        self.requests.append(request)
        if self.key and request.key != self.key:
            return refuse(401, "invalid_api_key")
        with suppress(IndexError):
            return self._script.popleft()
        return self.always or work

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        """From now on, connections are refused."""
        self.stopped.set()
        self._server.shutdown()
        self._server.server_close()


class _Call(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        key = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.asked = Request(self.path, key, json.loads(body or "{}"), dict(self.headers))
        with suppress(ConnectionError):
            self.server.provider.reply_to(self.asked)(self)

    do_GET = do_POST

    def begin(self, status=200, kind="application/json", headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": kind, **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def send_json(self, body, status=200, headers=()):
        self.begin(status, headers=headers)
        self.wfile.write(json.dumps(body).encode())

    def send_event(self, body):
        self.wfile.write(f"data: {json.dumps(body, ensure_ascii=False)}\n\n".encode())

    def linger(self, filler=b""):
        provider = self.server.provider
        with suppress(ConnectionError):
            while not select.select([self.connection], [], [], 0.05)[0]:
                if provider.stopped.is_set():
                    return
                self.wfile.write(filler)
        provider.client_left.set()

    def log_message(self, *_):
        pass


def refuse(status, code=None, retry_after=None):
    """An error. Like real ones, its message quotes the key and the request."""

    def reply(call):
        error = {"code": code, "message": f"Refused {call.asked.key}: {call.asked.body}"}
        headers = {} if retry_after is None else {"Retry-After": retry_after}
        call.send_json({"error": error}, status, headers)

    return reply


def send(body, status=200):
    return lambda call: call.send_json(body, status)


def hang(call):
    """Accept the call, and never reply."""
    call.linger()


def drop(call):
    """Close the connection with no reply."""


def say(*pieces, end="stop"):
    """A chat reply. `end` is a finish reason, `cut`, `error`, or `never` for keep-alives.

    A piece is text, or else a whole delta.
    """

    def reply(call):
        if not call.asked.body.get("stream"):
            message = {"role": "assistant", "content": "".join(pieces)}
            return call.send_json({"choices": [{"message": message, "finish_reason": end}]})
        call.begin(kind="text/event-stream")
        call.send_event({"choices": [{"delta": {"content": None, "reasoning_content": "Hm."}}]})
        call.send_event({"choices": []})
        for piece in pieces:
            delta = {"content": piece} if isinstance(piece, str) else piece
            call.send_event({"choices": [{"delta": delta, "finish_reason": None}]})
        if end == "never":
            call.linger(b": keep-alive\n\n")
        elif end == "error":
            call.send_event({"error": {"code": "server_error"}})
        elif end != "cut":
            call.send_event({"choices": [{"delta": {}, "finish_reason": end}]})
            if call.asked.body.get("stream_options", {}).get("include_usage"):
                call.send_event({"choices": [], "usage": USAGE})
            call.wfile.write(b"data: [DONE]\n\n")

    return reply


def use(*calls, text=""):
    """A chat reply that calls tools, each given as a name and its arguments or their raw text."""
    deltas = []
    for index, (name, arguments) in enumerate(calls):
        raw = arguments if isinstance(arguments, str) else json.dumps(arguments)
        head = {"id": f"call_{index}", "type": "function", "function": {"name": name}}
        rest = [{"function": {"arguments": raw[at : at + 7]}} for at in range(0, len(raw), 7)]
        deltas += [{"tool_calls": [{"index": index, **part}]} for part in (head, *rest)]
    return say(text, *deltas, end="tool_calls")


def chunks(*events):
    """A stream of exactly these events, and then `[DONE]`."""

    def reply(call):
        call.begin(kind="text/event-stream")
        for event in events:
            call.send_event(event)
        call.wfile.write(b"data: [DONE]\n\n")

    return reply


def work(call):
    """Answer as a healthy server would. Lists come back reversed, which their indexes allow."""
    path, body = call.asked.path, call.asked.body
    native = "/services/" in path
    if path.endswith("/models"):
        return call.send_json({"data": [{"id": "scripted"}]})
    if path.endswith("/chat/completions"):
        return say("The documents ", "say so ", "[1].")(call)
    if path.endswith(("rerank", "reranks")):
        asked = body["input"] if native else body
        query = _words(asked["query"])
        field, key = "relevance_score", "results"
        values = [len(set(query) & set(_words(text))) for text in asked["documents"]]
    else:
        field, key = "embedding", "embeddings" if native else "data"
        size = body.get("dimensions") or body.get("parameters", {}).get("dimension") or DIMENSIONS
        values = [_vector(text, size) for text in _inputs(body)]
    items = {key: [{"index": n, field: value} for n, value in enumerate(values)][::-1]}
    call.send_json({"output": items} if native else items)


def _inputs(body):
    if "messages" in body:
        (part,) = next(m["content"] for m in body["messages"] if m["role"] == "user")
        return [part.get("text") or _colour(part["image_url"]["url"])]
    if isinstance(body["input"], dict):
        return [item.get("text") or _colour(item["image"]) for item in body["input"]["contents"]]
    return body["input"]


def _colour(data_url):
    from PIL import Image

    image = Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))
    mean = image.convert("RGB").resize((1, 1)).getpixel((0, 0))
    return COLOURS[mean.index(max(mean))]


def _words(text):
    return re.findall(r"\w+", text.lower())


def _vector(text, size):
    vector = [0.01] * size
    for word in _words(text):
        vector[zlib.crc32(word.encode()) % size] += 1
    return vector
