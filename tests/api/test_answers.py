"""Answers and their streams, through our own routes and through the clients of other projects."""

import asyncio
import json
import socket

import openai
import pytest

from eagle_rag import EagleError, Scope
from tests.api.serving import events, serving
from tests.extras import needs
from tests.providers import hang, refuse, say, use

FACT = "The kettle has a warranty of seven years."
ASKED = {"query": "How long is the warranty of the kettle?"}


def streamed(api, **fields):
    with api.stream("POST", "/query/stream", json=ASKED | fields) as reply:
        *tokens, last = [event for event in events(reply) if event[0] != ":"]
    assert last[0] == "done"
    return "".join(data["text"] for _, data in tokens), last[1]


def test_a_failing_model_gives_the_quoted_answer_and_says_so(provider, model):
    with serving(llm=model | {"timeout": 2}) as api:
        api.add(FACT)
        provider.then(say("Seven ", "years [1]", " or so [7]."))
        text, answer = streamed(api)
        assert text == answer["answer"] and answer["generated"] and "[7]" not in text
        for failure in (
            refuse(429, retry_after=60),
            refuse(402),
            say("Sev", end="cut"),
            say(end="never"),
        ):
            provider.always = failure
            text, answer = streamed(api)
            assert FACT in answer["answer"] and text.endswith(answer["answer"])
            assert [item["part"] for item in answer["degraded"]] == ["llm"]
        assert 'eagle_rag_degraded_replies_total{part="llm"} 4.0' in api.get("/metrics").text


def test_a_stream_opens_at_once_beats_and_ends_the_work_when_the_client_leaves(provider, model):
    with serving(llm=model | {"timeout": 200}, server={"heartbeat": 0.1}) as api:
        api.add(FACT)
        provider.always = hang
        with api.stream("POST", "/query/stream", json=ASKED) as reply:
            assert reply.headers["x-accel-buffering"] == "no"
            assert reply.headers["content-type"].startswith("text/event-stream")
            seen = events(reply)
            assert [next(seen), next(seen)] == [(":", "open"), (":", "heartbeat")]
            while not provider.requests:
                next(seen)
        assert provider.client_left.wait(60)


def test_leaving_ends_the_work_of_a_plain_query_too(provider, model, eventually):
    with serving(llm=model | {"timeout": 200}) as api:
        api.add(FACT)
        provider.always = hang
        with socket.create_connection(("127.0.0.1", api.base_url.port)) as client:
            client.sendall(
                b"POST /query HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
                b'Content-Length: 18\r\n\r\n{"query":"kettle"}'
            )
            eventually(lambda: provider.requests)
        assert provider.client_left.wait(60)


def test_the_openai_client(provider, model):
    with serving(llm=model) as api:
        api.add(FACT, name="![x](kettle).md", kb_name="home")
        client = openai.OpenAI(base_url=f"{api.address}/v1", api_key=api.key("read"), max_retries=0)
        assert [item.id for item in client.models.list()] == ["default", "home"]
        assert client.models.retrieve("home").id == "home"
        messages = [
            {"role": "system", "content": "You are helpful."},
            {"role": "user", "content": [{"type": "text", "text": ASKED["query"]}]},
        ]
        whole = client.chat.completions.create(model="home", messages=messages, temperature=0.2)
        text = whole.choices[0].message.content
        assert text == "The documents say so [1].\n\n---\n- [1] `![x](kettle).md`"
        assert whole.citations[0]["quote"] == FACT
        chunks = list(client.chat.completions.create(model="home", messages=messages, stream=True))
        assert "".join(chunk.choices[0].delta.content for chunk in chunks) == text
        assert [chunk.choices[0].finish_reason for chunk in chunks][-2:] == [None, "stop"]

        said = text.replace("The documents say so", "It has seven years")
        messages += [{"role": "assistant", "content": said}, {"role": "user", "content": "Why?"}]
        provider.requests.clear()
        provider.always = refuse(402)
        reply = client.chat.completions.create(model="home", messages=messages)
        assert "Degraded (llm)" in reply.choices[0].message.content
        sent = str(provider.requests[0].body)
        assert "It has seven years." in sent and "- [1]" not in sent

        with pytest.raises(openai.NotFoundError, match="no knowledge base 'gpt'"):
            client.chat.completions.create(model="gpt", messages=messages, stream=True)
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").models.list()


def test_the_openai_client_puts_a_stream_together_with_one_role(provider, model):
    with serving(llm=model) as api:
        api.add(FACT)
        client = openai.OpenAI(base_url=f"{api.address}/v1", api_key="any", max_retries=0)
        messages = [{"role": "user", "content": ASKED["query"]}]
        with client.chat.completions.stream(model="default", messages=messages) as stream:
            roles = [e.chunk.choices[0].delta.role for e in stream if e.type == "chunk"]
            assert stream.get_final_completion().choices[0].message.role == "assistant"
        assert len(roles) > 1 and not any(roles[1:])


def test_open_webuis_own_prompts_cost_no_search_and_no_call(provider, model):
    history = f"<chat_history>\nUSER: {ASKED['query']}\nASSISTANT: {FACT * 900}\n</chat_history>"
    with serving(llm=model, embedding={"text": model}) as api:
        api.add(FACT)

        def reply(text):
            body = {"model": "default", "messages": [{"role": "user", "content": text}]}
            return api.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]

        provider.requests.clear()
        for task, wanted in {
            "Generate a concise title summarizing the chat history.": {"title": ASKED["query"]},
            "Generate 1-3 broad tags categorizing the main themes": {"tags": []},
            "Suggest 3-5 relevant follow-up questions or prompts": {"follow_ups": []},
        }.items():
            prompt = f"### Task:\n{task}\n### Chat History:\n{history}"
            assert json.loads(reply(prompt)["content"]) == wanted
        assert not provider.requests
        assert "[1]" in reply("### Task:\nFind the title of the kettle's warranty.")["content"]


@needs("llama_index")
def test_llamaindex(api):
    from llama_index.core.llms import MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine

    from eagle_rag.integrations.llamaindex import EagleRetriever

    sent = api.add(FACT, tags=["home"], metadata={"year": 2024})
    api.add("The kettle of the office has no warranty.")
    for service in (api.rag, api.address):
        retriever = EagleRetriever(service, scope=Scope(tags=["home"]))
        (found,) = asyncio.run(retriever.aretrieve("kettle warranty"))
        assert (found.node.ref_doc_id, found.metadata["year"]) == (sent["document_id"], 2024)
        # MockLLM repeats its prompt.
        assert FACT in str(RetrieverQueryEngine.from_args(retriever, llm=MockLLM()).query("kettle"))


@needs("langchain_core")
def test_langchain(provider, model):
    from eagle_rag.integrations.langchain import EagleRetriever
    from eagle_rag.integrations.passages import DegradedWarning

    with serving(embedding={"text": model}) as api:
        api.add(FACT, name="kettle.md")
        key = api.key("read")
        for service in (api.rag, api.address):
            retriever = EagleRetriever(service, key=key)
            chain = retriever | (
                lambda found: [(d.metadata["name"], d.page_content) for d in found]
            )
            assert asyncio.run(chain.ainvoke("warranty")) == [("kettle.md", FACT)]
            assert key not in repr(retriever) + str(retriever.to_json())
        with pytest.raises(EagleError, match="Send a key"):
            EagleRetriever(api.address).invoke("warranty")
        provider.always = refuse(400)
        with pytest.warns(DegradedWarning, match="encoder"):
            assert retriever.invoke("kettle")
        with pytest.raises(EagleError, match="encoder is unavailable"):
            retriever.invoke("guarantee")


def test_close_passages_are_never_citations(api):
    api.add(FACT)
    question = "What colour is the kettle?"
    plain = api.post("/query", json={"query": question}).json()
    body = {"model": "default", "messages": [{"role": "user", "content": question}]}
    chat = api.post("/v1/chat/completions", json=body).json()
    for reply in (plain, chat):
        assert not reply["citations"] and reply["closest"][0]["text"] == FACT
    assert "Close, but no answer" in chat["choices"][0]["message"]["content"]


def test_steps_usage_and_system_messages(provider, model):
    script = (use(("calculate", {"expression": "7 * 12"})), say("It lasts 84 months [S1]."))
    with serving(llm=model) as api:
        api.add(FACT)
        provider.then(*script, *script)
        with api.stream("POST", "/query/stream", json=ASKED) as reply:
            step, *_, (_, done) = [event for event in events(reply) if event[0] != ":"]
        assert step == ("step", done["steps"][0]) and step[1]["result"] == "84"
        assert done["usage"] == {"calls": 2, "prompt_tokens": 200, "completion_tokens": 20}
        messages = [
            {"role": "system", "content": "Use months."},
            {"role": "user", "content": ASKED["query"]},
        ]
        chat = api.post(
            "/v1/chat/completions", json={"model": "default", "messages": messages}
        ).json()
        assert provider.requests[-1].body["messages"][0]["content"].endswith("Use months.")
        assert chat["usage"]["total_tokens"] == 220
        assert "Worked out: `7 * 12 = 84`" in chat["choices"][0]["message"]["content"]
        assert 'eagle_rag_llm_tokens_total{kind="prompt"} 400.0' in api.get("/metrics").text
