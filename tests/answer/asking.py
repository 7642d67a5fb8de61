from eagle_rag.answer import respond
from eagle_rag.records import Answer, Hit, Results


def hit(text, source="/docs/manual.pdf", **fields):
    given = {"page": 1, "section": "", "name": source.rpartition("/")[2], "score": 1.0} | fields
    return Hit(document_id=source, source=source, text=text, **given)


def ask(question, hits, *, degraded=(), pending=0, encoder=None, llm=None, **options):
    """Give the streamed text, the answer, and the queries that were searched for."""
    queries = []

    def search(query):
        queries.append(query)
        return Results(hits, degraded, pending)

    *pieces, answer = respond(question, search, encoder=encoder, llm=llm, **options)
    assert isinstance(answer, Answer)
    return "".join(pieces), answer, queries
