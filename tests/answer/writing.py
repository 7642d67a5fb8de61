"""A service whose language model follows a script."""

import re

from eagle_rag import EagleRAG
from eagle_rag.records import Answer


def writing(server, files, **llm):
    given = {"provider": "openai", "model": "scripted", "base_url": server.url} | llm
    rag = EagleRAG(llm=given | {"unmarked_reasoning": False}, search={"timeout": 60})
    for name, text in files.items():
        rag.ingest_text(text, name=name, source=f"/docs/{name}")
    return rag


def streamed(rag, question, **options):
    *pieces, answer = rag.stream(question, **options)
    assert isinstance(answer, Answer)
    return "".join(pieces), answer


def told(server, number=-1):
    """All that a request had in its messages."""
    return "\n".join(str(m["content"]) for m in server.requests[number].body["messages"])


def id_of(server, words):
    """That of the source with these words, in the last request."""
    sources = re.findall(r'<source id="(S\d+)"(.*?)</source>', told(server), re.S)
    return next(id for id, text in sources if words in text)
