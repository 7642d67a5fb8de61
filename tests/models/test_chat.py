"""What a language model yields and raises, whichever server is behind it."""

import threading
import traceback

import pytest

from eagle_rag.errors import Unavailable
from eagle_rag.models.protocols import NoTools, Refused, ToolCall, TooLong, TooMuch, Usage
from tests.models.chatting import TOOLS, llm, reply, stream, with_results
from tests.models.services import delta, error, unparsed
from tests.providers import chunks, hang, refuse, say, use


def test_text_comes_first_then_whole_calls_then_usage(provider):
    provider.then(use(("search", {"query": "kettle"}), ("read", '{"page": '), text="Looking."))
    assert list(stream(llm(provider), tools=TOOLS)) == [
        "Looking.",
        ToolCall("call_0", "search", '{"query": "kettle"}'),
        ToolCall("call_1", "read", '{"page": '),
        Usage(100, 10),
    ]
    assert provider.requests[0].body["tools"] == TOOLS


def part(index=None, id=None, **function):
    return {"index": index, "id": id, "function": function}


@pytest.mark.parametrize(
    "deltas",
    [
        [[part(0, "a", name="f", arguments='{"x": 1}'), part(1, "b", name="f", arguments="{}")]],
        [
            [part(0, "a", name="f")],
            [part(1, "b", name="f")],
            [part(0, arguments='{"x"')],
            [part(0, arguments=": 1}")],
        ],
        [[part(name="f", arguments={"x": 1})], [part(name="f", arguments={})]],
        [[part(0, "a", name="f", arguments='{"x": 1}')], [part(0, "a", name="f", arguments="{}")]],
        [
            [part(0, "a", name="f", arguments='{"x"')],
            [part(0, "a", name="f", arguments=": 1}")],
            [part(1, "b", name="f")],
        ],
    ],
    ids=["one chunk", "interleaved", "no index or id", "one index and id", "name repeated"],
)
def test_calls_are_put_together_however_they_are_cut(provider, deltas):
    provider.then(chunks(*(delta(tool_calls=parts) for parts in deltas)))
    calls = list(stream(llm(provider), tools=TOOLS))
    assert [(call.name, call.arguments) for call in calls] == [("f", '{"x": 1}'), ("f", "{}")]
    assert len({call.id for call in calls if call.id}) == 2


def test_malformed_arguments_are_not_sent_back(provider):
    model = llm(provider)
    provider.then(use(("search", '{"query": ')))
    reply(model, with_results(reply(model, kind=ToolCall, tools=TOOLS)))
    (sent,) = provider.requests[1].body["messages"][1]["tool_calls"]
    assert sent["function"] == {"name": "search", "arguments": "{}"}


def test_each_conversation_gets_its_own_reasoning_back(provider):
    model, call = llm(provider), part(0, "call_0", name="search", arguments="{}")
    for thought in ("Ann's", "Bob's"):
        details = [{"type": "reasoning.text", "index": 0, "text": text} for text in (thought, "!")]
        thinking = delta(reasoning_content=thought, reasoning_details=details)
        provider.then(chunks(thinking, delta("tool_calls", tool_calls=[call])))
    ann, bob = (reply(model, kind=ToolCall, tools=TOOLS) for _ in range(2))
    for calls, thought in ((ann, "Ann's"), (bob, "Bob's")):
        reply(model, with_results(calls))
        sent = provider.requests[-1].body["messages"][1]
        assert sent["reasoning_content"] == thought
        assert [block["text"] for block in sent["reasoning_details"]] == [f"{thought}!"]


def test_a_reply_cut_at_its_limit_gives_its_usage_and_no_half_call(provider):
    provider.then(say("So", {"tool_calls": [part(0, "a", name="f", arguments="{")]}, end="length"))
    items = []
    with pytest.raises(TooLong):
        items.extend(stream(llm(provider), tools=TOOLS))
    assert items == ["So", Usage(100, 10)]


def test_a_running_count_of_tokens_is_given_once(provider):
    counts = [{"usage": {"prompt_tokens": 9, "completion_tokens": n}} for n in (1, 2)]
    provider.then(chunks(delta(content="A") | counts[0], delta("stop") | counts[1]))
    assert list(stream(llm(provider))) == ["A", Usage(9, 2)]


def test_a_server_that_refuses_to_count_is_asked_once(provider):
    provider.always = lambda call: (
        refuse(422) if "stream_options" in call.asked.body else say("Yes.")
    )(call)
    model = llm(provider)
    assert list(stream(model)) == list(stream(model)) == ["Yes."]
    assert ["stream_options" in r.body for r in provider.requests] == [True, False, False]


def test_another_bad_request_does_not_end_the_counting(provider):
    provider.then(refuse(400), refuse(400))
    model = llm(provider)
    with pytest.raises(Unavailable, match="refused the request"):
        reply(model)
    assert reply(model, kind=Usage) == [Usage(100, 10)]


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "registry.ollama.ai/library/gemma3:4b does not support tools"),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice', code=400),
        error(500, "tools param requires --jinja flag", type="server_error"),
        error(404, "No endpoints found that support tool use."),
        error(400, "Unsupported parameter: 'tools' is not supported with this model."),
        error(400, "`tool calling` is not supported with this model"),
    ],
)
def test_a_refusal_of_tools_is_remembered(provider, refusal):
    provider.then(refusal)
    model = llm(provider)
    for _ in range(2):
        with pytest.raises(NoTools):
            next(stream(model, tools=TOOLS))
    assert not model.has_tools and len(provider.requests) == 1
    assert reply(model)


@pytest.mark.parametrize(
    ("refusal", "named"),
    [
        (say({"refusal": "I cannot help."}), "refused to answer"),
        (say("It", end="content_filter"), "content filter"),
        (error(400, "The response was filtered.", code="content_filter"), "content filter"),
        (error(400, "Inappropriate content.", code="data_inspection_failed"), "content filter"),
        (chunks({"error": {"code": "data_inspection_failed"}}), "content filter"),
        (error(400, "Content Exists Risk", code="invalid_request_error"), "content filter"),
    ],
)
def test_a_refusal_or_a_filter_is_named(provider, refusal, named):
    provider.then(refusal)
    with pytest.raises(Refused, match=named) as caught:
        reply(llm(provider))
    assert not caught.value.certain and len(provider.requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Your input is too large.", code="context_length_exceeded"),
        error(400, "This model's maximum context length is 4096 tokens.", code=400),
        error(400, "request (5000 tokens) exceeds the available context size (4096 tokens)"),
        error(400, "Range of input length should be [1, 30720]", code="invalid_parameter_error"),
        error(400, "The input token count (1200000) exceeds the maximum number of tokens allowed"),
        refuse(413),
    ],
)
def test_a_prompt_that_does_not_fit_is_named(provider, refusal):
    provider.then(refusal)
    model = llm(provider)
    with pytest.raises(TooMuch, match=r"llm\.context_chars"):
        next(stream(model, tools=TOOLS))
    assert model.has_tools


def test_an_error_within_a_stream_shows_no_key(provider):
    key = "sk-very-secret"
    provider.then(chunks({"error": {"message": f"Not for {key}", "code": key}}))
    with pytest.raises(Unavailable) as caught:
        reply(llm(provider, api_key=key))
    assert key not in "".join(traceback.format_exception(caught.value))


def test_an_event_with_no_data_is_passed_over(provider):
    def with_a_ping(call):
        call.begin(kind="text/event-stream")
        call.wfile.write(b"event: ping\n\ndata:\n\n")
        call.send_event(delta("stop", content="Yes."))

    provider.then(with_a_ping)
    assert reply(llm(provider)) == "Yes."


def test_a_lone_surrogate_can_be_sent(provider):
    assert reply(llm(provider), [{"role": "user", "content": "caf\udce9"}])


@pytest.mark.parametrize("name", ["openai", "ollama"])
def test_cancelling_ends_a_call_that_has_no_reply_yet(provider, name):
    cancel = threading.Event()
    provider.always = lambda call: (cancel.set(), hang(call))
    assert list(stream(llm(provider, provider=name), cancel=cancel, tools=TOOLS)) == []
    assert provider.client_left.wait(30)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Perhaps [1].\n</think>\n\nTwo years [2].", "Two years [2]."),
        ("<think>Perhaps [1].</think>Two years.", "Two years."),
        ("<think>Perhaps", ""),
        ("It ends with `</think>`.", "It ends with `</think>`."),
        ("Write <think>this</think> first.", "Write <think>this</think> first."),
        ("<", "<"),
    ],
)
def test_reasoning_in_the_text_is_not_yielded(provider, written, shown):
    model = llm(provider)
    provider.then(unparsed(*written), unparsed(written), unparsed(*written))
    assert [reply(model) for _ in range(3)] == [shown] * 3


@pytest.mark.parametrize(("trivial_ends", "shown"), [("stop", ["It may"]), ("length", [])])
def test_a_first_reply_that_is_cut_is_kept_only_from_a_model_that_does_not_reason(
    provider, trivial_ends, shown
):
    provider.then(unparsed("It ", "may", end="length"), unparsed("OK", end=trivial_ends))
    items = []
    with pytest.raises(TooLong):
        items.extend(stream(llm(provider)))
    assert items == shown


def test_text_streams_once_the_model_is_known_not_to_reason(provider):
    provider.always = unparsed("Two ", "years.")
    model = llm(provider)
    assert list(stream(model)) == ["Two years."]
    assert list(stream(model)) == ["Two ", "years."]
    assert list(stream(llm(provider, unmarked_reasoning=False))) == ["Two ", "years."]


@pytest.mark.parametrize(
    ("settings", "field", "value"),
    [
        ({"provider": "deepseek"}, "thinking", {"type": "disabled"}),
        ({"provider": "qwen"}, "enable_thinking", False),
        ({"provider": "qwen", "extra_body": {"enable_thinking": True}}, "enable_thinking", True),
    ],
)
def test_presets_turn_thinking_off(provider, settings, field, value):
    reply(llm(provider, **settings))
    assert provider.requests[0].body[field] == value
