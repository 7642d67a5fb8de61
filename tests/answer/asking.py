from types import SimpleNamespace

from eagle_rag.answer import Library, respond
from eagle_rag.records import Answer, Hit, Results, Scope


def hit(text, source="/docs/manual.pdf", **fields):
    given = {"page": 1, "section": "", "name": source.rpartition("/")[2], "score": 1.0} | fields
    return Hit(document_id=source, source=source, text=text, **given)


def library(search):
    documents = SimpleNamespace(several=lambda ids: [], tables_around=lambda ids, reach: [])
    return Library(documents, Scope(), lambda text, top_k, scope: search(text))


def ask(question, hits, *, degraded=(), pending=0, llm=None, **options):
    """Give the streamed text, the answer, and the queries that were searched for."""
    queries = []

    def search(query):
        queries.append(query)
        return Results(hits, degraded, pending)

    *pieces, answer = respond(question, library(search), top_k=10, readers=None, llm=llm, **options)
    assert isinstance(answer, Answer)
    return "".join(pieces), answer, queries
