"""Damage to the index, the store and the database is noticed, named and mended."""

import io
import shutil

import pytest

from eagle_rag import EagleRAG
from eagle_rag import chunk_keys as keys
from eagle_rag.db import schema
from eagle_rag.errors import Unavailable
from eagle_rag.index import Entry
from eagle_rag.storage import new_keys
from eagle_rag.upkeep import verification
from tests.evidence import NOTES, best, embedded, fill, findings, parsed
from tests.inside import beside

pytestmark = pytest.mark.usefixtures("scripted_encoder")


def complaint(rag):
    try:
        return " ".join(item.reason for item in rag.search("ferry").degraded)
    except Unavailable as error:
        return str(error)


def overwrite(pattern, change):
    def damage(index):
        files = list(index.rglob(pattern))
        assert files
        for path in files:
            path.write_bytes(change(path.read_bytes()))

    return damage


DAMAGE = {
    "gone": shutil.rmtree,
    "no vectors": lambda index: shutil.rmtree(index / "core" / "vectors"),
    "no pages": lambda index: shutil.rmtree(index / "core" / "page"),
    "bad meta": overwrite("meta.json", lambda data: data[:20]),
    "cut terms": overwrite("*.term", lambda data: data[: len(data) // 2]),
    "garbled terms": overwrite("*.term", lambda data: b"\xff" * (len(data) - 130) + data[-130:]),
    "garbled postings": overwrite("*.idx", lambda data: b"\xff" * (len(data) - 130) + data[-130:]),
    "cut vectors": overwrite("*.vectors", lambda data: data[:10]),
}


def test_a_lost_or_damaged_index_is_named_and_written_again(home, provider, subtests):
    with EagleRAG() as rag:
        fill(rag)
        jobs = parsed(rag)
    for name, damage in DAMAGE.items():
        damage(home / "index")
        with subtests.test(name), EagleRAG() as rag:
            assert "verify --repair" in complaint(rag)
            assert findings(rag.upkeep.verify(repair=True)) == {"index_lost": (1, 1)}
            assert [best(rag, word) for word in ("ferry", "hives", "kiln")] == list(NOTES)
            assert parsed(rag) == jobs
            assert embedded(provider).count(NOTES["boats"]) == 1


def test_a_running_service_recovers_by_itself(deployment, rag, home, provider, eventually):
    fill(rag)
    assert best(rag, "ferry") == "boats"
    if rag.settings.index.url:
        with EagleRAG() as other:
            beside(other).indexes["core"].reset()
    else:
        shutil.rmtree(home / "index")

    assert "lost or damaged" in complaint(rag)
    eventually(lambda: not complaint(rag))
    assert best(rag, "hives") == "bees"
    assert embedded(provider).count(NOTES["boats"]) == 1


def test_a_new_ingest_does_not_hide_a_loss_and_the_sweeper_finds_it(home, eventually):
    with EagleRAG() as rag:
        fill(rag)
    shutil.rmtree(home / "index")
    with EagleRAG(celery={"sweep_interval": 3600}) as rag:
        fill(rag, {"late": "The latecomer brought marmalade."})

    with EagleRAG(celery={"sweep_interval": 0.1}) as rag:
        rag.runner.start()
        eventually(lambda: rag.jobs.list(limit=1).items[0].kind == "recover")
        rag.jobs.wait([rag.jobs.list(limit=1).items[0].job_id])
        assert best(rag, "ferry") == "boats"


def test_an_outage_of_the_index_is_no_loss(cluster_parts, rag):
    fill(rag)
    cluster_parts.gates["index"].refuse()
    assert "verify --repair" not in complaint(rag)
    assert "recover" not in {job.kind for job in rag.jobs.list().items}


def test_verify_finds_each_fault_and_mends_it_only_on_request(deployment, rag, inbox, monkeypatch):
    names = ["first", "unindexed", "unembedded", "unchunked", "lost", "garbled", "unowned", "last"]
    for name in names:
        (inbox / name).write_text(f"This note is the {name} one.")
    ids = {receipt.name: receipt.document_id for receipt in rag.ingest(*(inbox / n for n in names))}
    assert findings(rag.upkeep.verify()) == {}
    stored = {name: rag.documents.original(ids[name]) for name in names}
    rag.runner.stop()  # it holds the index's lock
    index, store = beside(rag).indexes["core"], beside(rag).store

    def chunks_of(name):
        return schema.chunks.c.key.between(*keys.span(stored[name].content_id))

    index.delete([stored["unindexed"].content_id])
    index.put_terms(1, [Entry("chunk", keys.key(999), {"words": "stray"})])
    index.close()
    store.delete([stored["lost"].blob])
    store.put({stored["garbled"].blob: io.BytesIO(b"other bytes")})
    store.put({new_keys(1)[0]: io.BytesIO(b"an upload in flight")})
    with beside(rag).db.write() as conn:
        digest = schema.chunks.select().with_only_columns(schema.chunks.c.digest)
        its_vector = schema.vectors.c.digest.in_(digest.where(chunks_of("unembedded")))
        conn.execute(schema.vectors.delete().where(its_vector))
        conn.execute(schema.chunks.delete().where(chunks_of("unchunked")))
        conn.execute(schema.documents.delete().filter_by(id=ids["unowned"]))
        conn.execute(schema.vectors.insert().values(digest="0", model="0", vector=b"00"))
    faults = {"index_gaps": 1, "index_strays": 1, "original_bad": 2, "vectors_missing": 1}
    faults |= {"chunks_missing": 1, "not_purged": 1, "vectors_unused": 2}

    job = rag.upkeep.verify()
    assert findings(job) == {kind: (count, 0) for kind, count in faults.items()}
    named = {item["kind"]: item["document_ids"] for item in job.result["findings"]}
    assert named["original_bad"] == sorted([ids["lost"], ids["garbled"]])

    faults["vectors_unused"] = 1  # the other belongs to the chunk that was parsed again
    assert findings(rag.upkeep.verify(repair=True)) == {k: (n, n) for k, n in faults.items()}
    for name in set(names) - {"unowned"}:
        assert best(rag, name) == str(inbox / name)
        assert b"".join(rag.documents.file(ids[name])) == (inbox / name).read_bytes()

    monkeypatch.setattr(verification, "GRACE", -60)
    assert findings(rag.upkeep.verify(repair=True)) == {"original_unused": (1, 1)}
    assert findings(rag.upkeep.verify()) == {}


def test_an_original_that_is_nowhere_stays_a_fault(rag, inbox):
    (inbox / "a.txt").write_text("The first version.")
    rag.ingest(inbox)
    beside(rag).store.delete([key for key, _ in beside(rag).store.listing()])
    (inbox / "a.txt").write_text("The other version.")
    assert findings(rag.upkeep.verify(repair=True)) == {"original_bad": (1, 0)}
