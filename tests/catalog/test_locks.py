"""On PostgreSQL, one knowledge base's ingest does not wait for another's."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.catalog import bases
from tests.inside import beside


@pytest.fixture
def rag(postgres_url, scripted_encoder):
    unhurried = {"lease": 120, "sweep_interval": 1000}  # a chore may wait for every base
    with EagleRAG(database={"url": postgres_url}, cores=3, celery=unhurried) as service:
        yield service


def test_a_busy_base_holds_up_only_itself_and_what_spans_bases(rag):
    busy, _ = (rag.ingest_text("Otters hold hands.", kb_name=name) for name in ("busy", "free"))
    db = beside(rag).db
    base = bases.find(db, rag.access, "busy")
    with ThreadPoolExecutor(2) as pool:
        with db.exclusive(base.id):
            held = pool.submit(rag.ingest_text, "Owls do not.", kb_name="busy")
            assert (
                rag.ingest_text("Der Kran wird jeden Tag geprüft.", kb_name="free").status
                == "ready"
            )
            rag.conversations.create("Cranes")
            deletion = pool.submit(rag.delete, busy.document_id)
            with pytest.raises(TimeoutError):
                deletion.result(1)
            assert not held.done()
        assert (held.result().status, deletion.result()) == ("ready", 1)


def test_bases_that_share_texts_and_readers_are_written_side_by_side(rag):
    def write(kb_name):
        dice, last = random.Random(kb_name), {}
        for _ in range(12):
            source, text = f"{dice.randrange(4)}.txt", f"Kelp of kind {dice.randrange(6)}."
            readers = dice.sample(["group:a", "group:b", "group:c"], 2)
            labels = {"kb_name": kb_name, "source": source, "readers": readers}
            rag.ingest_text(text, **labels, wait=dice.choice(["none", "searchable"]))
            last[source] = text
        for source, text in last.items():
            assert rag.ingest_text(text, kb_name=kb_name, source=source).status == "ready"
        return set(last.values())

    names = ["one", "two", "three", "four"]
    with ThreadPoolExecutor(len(names)) as pool:
        for name, texts in zip(names, list(pool.map(write, names)), strict=True):
            assert {hit.text for hit in rag.search("kelp", scope=Scope([name])).hits} == texts
    assert not rag.upkeep.verify().result["findings"]
