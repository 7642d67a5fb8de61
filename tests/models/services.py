"""Stand-ins that behave as particular services do: `provider.always = deepseek`."""

import json

from tests.providers import chunks, say, send, use, work


def error(status, message, **fields):
    return send({"error": {"message": message, **fields}}, status)


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def _calls_so_far(body):
    return [message for message in body["messages"] if message.get("tool_calls")]


def deepseek(call):
    body, served = call.asked.body, ["deepseek-flash", "deepseek-v4-pro"]
    if call.asked.path.endswith("/models"):
        return call.send_json({"object": "list", "data": [{"id": name} for name in served]})
    if body["model"] not in served:
        return error(400, "Model Not Exist", code="invalid_request_error")(call)
    thinks = body.get("thinking", {}).get("type") != "disabled"
    turns = [message for message in body["messages"] if message["role"] == "assistant"]
    if thinks and "tools" in body and any("reasoning_content" not in turn for turn in turns):
        message = "The `reasoning_content` in the thinking mode must be passed back to the API."
        return error(400, message, code="invalid_request_error")(call)
    if "tools" in body and not _calls_so_far(body):
        return use(("search", {"query": "kettle"}))(call)
    work(call)


def gemini(call):
    """Its errors come in a list. Its calls are whole, with no index, and the first is signed."""
    signed = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}

    def invalid(message):
        body = {"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}
        call.send_json([body], 400)

    if call.asked.key != "good":
        return invalid("API key not valid. Please pass a valid API key.")
    if not (earlier := _calls_so_far(call.asked.body)):
        first, second = (
            {"id": "", "function": {"name": "search", "arguments": json.dumps({"query": query})}}
            for query in ("kettle", "toaster")
        )
        return chunks(delta(tool_calls=[first | signed]), delta("stop", tool_calls=[second]))(call)
    if earlier[0]["tool_calls"][0].get("extra_content") != signed["extra_content"]:
        return invalid("Function call is missing a thought_signature in functionCall parts.")
    work(call)


def azure(call):
    """With one of the newest models, and no list of deployments."""
    body = call.asked.body
    if call.asked.path.endswith("/models"):
        return call.send_json({"data": []})
    if "max_tokens" in body:
        message = (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
        return error(400, message, code="unsupported_parameter", param="max_tokens")(call)
    if "tools" in body and body.get("reasoning_effort") != "none":
        message = (
            "Function tools with reasoning_effort are not supported for this model in "
            "/v1/chat/completions. To use function tools, use /v1/responses or set "
            "reasoning_effort to 'none'."
        )
        return error(400, message, type="invalid_request_error")(call)
    work(call)


def unparsed(*pieces, end="stop"):
    """A reply from a server with no reasoning parser: all that the model writes is content."""
    return chunks(*(delta(content=piece) for piece in pieces), delta(end))


class Ollama:
    """Counts a word as a token. `read` has the messages that the model last saw."""

    def __init__(self, tools=True):
        self.tools, self.read = tools, None

    def __call__(self, call):
        path, body = call.asked.path, call.asked.body
        if path == "/v1/models":
            return call.send_json({"data": [{"id": "qwen3:latest"}]})
        if body["model"] != "qwen3":
            return call.send_json({"error": f"model '{body['model']}' not found"}, 404)
        if path == "/api/show":
            return call.send_json({"model_info": {"qwen3.context_length": 40_960}})
        if path != "/api/chat":
            return call.send_json({"error": "not found"}, 404)
        if "tools" in body and not self.tools:
            return call.send_json({"error": "library/qwen3:latest does not support tools"}, 400)
        messages, room = body["messages"], body["options"].get("num_ctx", 4096)
        arguments = [c["function"]["arguments"] for m in messages for c in m.get("tool_calls", ())]
        if not all(isinstance(m["content"], str) for m in messages) or str in map(type, arguments):
            return call.send_json({"error": "json: cannot unmarshal"}, 400)
        while (tokens := sum(len(m["content"].split()) for m in messages)) > room:
            if body.get("truncate") is False:
                return call.send_json({"error": "the input length exceeds the context length"}, 400)
            messages = messages[1:]
        self.read = messages
        self._reply(call, tokens, calls="tools" in body and not arguments)

    def _reply(self, call, tokens, calls):
        body, reason = call.asked.body, "stop"
        parts = [{"content": "Two\u2028"}, {"content": "years."}]
        if body.get("think") is not False:
            parts, reason = [{"thinking": "Let me see. " * 400}], "length"
        elif calls:
            function = {"name": "search", "arguments": {"query": "kettle"}}
            parts = [{"tool_calls": [{"function": function}]}]
        lines = [
            {"message": {"role": "assistant", "content": ""} | p, "done": False} for p in parts
        ]
        last = {"message": {"role": "assistant", "content": ""}, "done": True}
        last |= {"done_reason": reason, "prompt_eval_count": tokens, "eval_count": 3}
        call.begin(kind="application/x-ndjson")
        for line in [*lines, last] if body.get("stream", True) else [last]:
            call.wfile.write(json.dumps(line, ensure_ascii=False).encode() + b"\n")


def vllm_chat(call):
    """Started without the flags for tools."""
    if call.asked.path.endswith("/models"):
        return call.send_json({"data": [{"id": "scripted", "max_model_len": 8192}]})
    if "tools" in call.asked.body:
        message = '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'
        return error(400, message, type="BadRequestError", code=400)(call)
    say("Two years.")(call)


def short_encoder(refusal):
    """Reads 512 tokens, and counts a word as one."""

    def reply(call):
        too_long = any(len(text.split()) > 512 for text in call.asked.body["input"])
        (refusal if too_long else work)(call)

    return reply


def vllm_visual(call):
    """The vector is right only if it is read at the end token after an open, empty turn."""
    body = call.asked.body
    if body.get("continue_final_message") and body.get("add_generation_prompt"):
        return error(400, "Cannot set both to True.")(call)
    empty = {"role": "assistant", "content": [{"type": "text", "text": ""}]}
    flags = body.get("continue_final_message") and body.get("add_special_tokens")
    if flags and body["messages"][-1] == empty:
        return work(call)
    call.send_json({"data": [{"index": 0, "embedding": [1.0] * 64}]})


def tei(call):
    body = call.asked.body
    if "texts" not in body:
        return call.send_json({"error": "missing field `texts` at line 1 column 64"}, 422)
    if len(body["texts"]) > 32:
        return call.send_json({"error": "batch size > maximum allowed batch size 32"}, 413)
    if not body.get("truncate") and any(len(text.split()) > 512 for text in body["texts"]):
        return call.send_json({"error": "`inputs` must have less than 512 tokens"}, 413)
    scores = [text.split().count(body["query"]) for text in body["texts"]]
    ranked = sorted(enumerate(scores), key=lambda pair: -pair[1])
    call.send_json([{"index": index, "score": score} for index, score in ranked])


def dashscope_rerank(call):
    path, field = {
        "qwen3-rerank": ("/compatible-api/v1/reranks", "documents"),
        "gte-rerank-v2": ("/api/v1/services/rerank/text-rerank/text-rerank", "input"),
    }[call.asked.body["model"]]
    if call.asked.path != path or field not in call.asked.body:
        return call.send_json({"code": "InvalidParameter", "message": "url error"}, 400)
    work(call)
