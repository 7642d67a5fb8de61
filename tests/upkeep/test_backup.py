import os
import zipfile

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.db import schema
from eagle_rag.errors import BadRequest, Conflict
from eagle_rag.ingest.sources import from_text
from eagle_rag.upkeep import backup
from tests import samples
from tests.evidence import NOTES, best, embedded, fill, findings, parsed, rows
from tests.inside import beside

pytestmark = pytest.mark.usefixtures("scripted_encoder")

QUERIES = ["ferry at dawn", "where do coaches park", "the first wall"]


def holdings(rag):
    names = [base.name for base in rag.kbs.list().items]
    return {
        (document.kb_name, document.source): (
            document,
            rag.documents.chunks(document.document_id).items,
            b"".join(rag.documents.file(document.document_id)),
        )
        for document in rag.documents.list(Scope(names)).items
    }


def top_hits(rag):
    return [[(h.chunk_id, h.text) for h in rag.search(q, top_k=3).hits] for q in QUERIES]


@pytest.fixture
def saved(inbox, tmp_path):
    """A backup, with what its home held and found. Its newest document had been deleted."""
    samples.pdf(
        inbox / "guide.pdf", ["# Hours\nIt opens at nine.", "# Parking\nCoaches park here."]
    )
    (inbox / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    with EagleRAG() as rag:
        rag.ingest(inbox, tags=["visit"], metadata={"year": 2024})
        fill(rag)
        rag.kbs.create("club", description="Club notes")
        fill(rag, {"rules": "Members may bring 两位 guests."}, "club")
        gone = rag.ingest_text("The zqxjvkwq is a secret.").document_id
        last = rag.documents.original(gone).content_id
        rag.runner.stop()
        rag.delete(gone, wait=False)
        made = rag.upkeep.backup(tmp_path / "backup.zip")
        rag.upkeep.compact()
        assert (made.documents, made.missing_originals) == (6, 0)
        return tmp_path / "backup.zip", holdings(rag), top_hits(rag), parsed(rag), last


def test_a_backup_restores_into_a_fresh_home(saved, tmp_path, provider):
    file, held, hits, jobs, last = saved
    with zipfile.ZipFile(file) as members:
        assert not [name for name in members.namelist() if b"zqxjvkwq" in members.read(name)]
    assert os.name != "posix" or file.stat().st_mode & 0o077 == 0
    texts = embedded(provider)

    with EagleRAG(tmp_path / "fresh") as rag:
        assert rag.upkeep.restore(file).state == "SUCCESS"
        assert embedded(provider) == texts and parsed(rag) <= jobs
        assert (holdings(rag), top_hits(rag)) == (held, hits)
        assert rag.search("park", scope=Scope(tags=["visit"], where={"year": 2024})).hits
        assert rag.kbs.get("club").description == "Club notes"
        assert rag.documents.original(rag.ingest_text("New.").document_id).content_id > last
        assert findings(rag.upkeep.verify()) == {}
        with pytest.raises(Conflict, match="overwrites nothing"):
            rag.upkeep.restore(file)
        with pytest.raises(Conflict, match="exists already"):
            rag.upkeep.backup(file)


def test_a_home_grows_into_a_cluster_and_comes_back(saved, tmp_path, provider, request):
    file, held, hits, jobs, last = saved
    texts = embedded(provider)
    back = EagleRAG(tmp_path / "back")
    request.getfixturevalue("cluster").worker()

    with EagleRAG(tmp_path / "node") as rag:
        assert rag.upkeep.restore(file).state == "SUCCESS"
        assert embedded(provider) == texts and parsed(rag) <= jobs
        assert holdings(rag) == held
        assert best(rag, "ferry at dawn") == "boats"
        rag.upkeep.backup(tmp_path / "cluster.zip")
        new = rag.ingest_text("New.", kb_name="new")
        assert new.status == "ready" and rag.documents.original(new.document_id).content_id > last
        assert findings(rag.upkeep.verify()) == {}

    with back:
        back.upkeep.restore(tmp_path / "cluster.zip")
        assert (holdings(back), top_hits(back)) == (held, hits)


def test_a_backup_is_whole_while_documents_come_and_go(deployment, rag, tmp_path, monkeypatch):
    ids, events = fill(rag), set()

    def meddle(what, done, total):
        if what not in events and not events.add(what):
            if what == "Copying originals":
                fill(rag, {"kiln": "The kiln is cold."})  # purges an original of the snapshot
                rag.runner.stop()
                list(rag.submit([from_text("The latecomer brought marmalade.", "late")]))
            elif what == "Copying the database":
                rag.delete(ids["bees"])

    made = rag.upkeep.backup(tmp_path / "backup.zip", on_copy=meddle)

    assert (made.documents, made.missing_originals) == (4, 0)
    for name in [name for name in os.environ if name.split("_")[2:3] in SERVERS]:
        monkeypatch.delenv(name)
    with EagleRAG(tmp_path / "fresh") as copy:
        copy.upkeep.restore(made.path)
        copy.jobs.wait(list(parsed(copy)))
        assert {source: found[2].decode() for (_, source), found in holdings(copy).items()} == (
            NOTES | {"kiln": "The kiln is cold.", "late": "The latecomer brought marmalade."}
        )
        assert [best(copy, word) for word in ("hives", "marmalade")] == ["bees", "late"]
        assert findings(copy.upkeep.verify()) == {}


SERVERS = [["DATABASE"], ["INDEX"], ["STORAGE"]]


def test_a_restore_throws_away_the_index_of_a_lost_database(saved, tmp_path):
    with EagleRAG(tmp_path / "other") as rag:
        fill(rag, {str(number): f"Unrelated walrus number {number}." for number in range(9)})
    for path in (tmp_path / "other").glob("eagle.db*"):
        path.unlink()
    with EagleRAG(tmp_path / "other") as rag:
        rag.upkeep.restore(saved[0])
        assert top_hits(rag) == saved[2]
        assert findings(rag.upkeep.verify()) == {}


def test_a_damaged_or_newer_backup_is_refused_and_leaves_nothing(saved, tmp_path):
    file, bad = saved[0], tmp_path / "bad.zip"
    data = file.read_bytes()

    def repacked(member, change):
        with zipfile.ZipFile(file) as source, zipfile.ZipFile(bad, "w") as target:
            for name in source.namelist():
                target.writestr(name, (change if name == member else bytes)(source.read(name)))
        return bad.read_bytes()

    place = data.index(NOTES["kiln"].encode())
    cases = [
        (b"", "not an Eagle-RAG backup"),
        (data[: len(data) // 2], "damaged"),
        (data[:place] + b"X" + data[place + 1 :], "damaged"),
        (repacked("originals/3", bytes.upper), "wrong checksum"),
        (repacked("eagle.db", lambda db: db.replace(b"ferry", b"merry")), "wrong checksum"),
        (repacked("manifest.json", lambda _: b"[]"), "damaged"),
        (repacked("manifest.json", lambda m: m.replace(b'"format": 1', b'"format": 2')), "newer"),
    ]
    with EagleRAG(tmp_path / "fresh") as rag:
        for content, message in cases:
            bad.write_bytes(content)
            with pytest.raises(BadRequest, match=message):
                rag.upkeep.restore(bad)
            assert (rows(rag, "contents"), list(beside(rag).store.listing())) == (0, [])
        assert not any((tmp_path / "fresh" / "scratch").iterdir())


def test_a_lost_original_does_not_stop_a_backup(rag, tmp_path):
    beside(rag).store.delete([rag.documents.original(fill(rag)["bees"]).blob])
    made = rag.upkeep.backup(tmp_path / "backup.zip")
    assert made.missing_originals == 1
    with EagleRAG(tmp_path / "fresh") as copy:
        copy.upkeep.restore(made.path)
        assert best(copy, "hives") == "bees"
        assert findings(copy.upkeep.verify()) == {"original_bad": (1, 0)}


def test_every_table_is_backed_up_or_known_to_be_passing():
    passing = {"outages", "notifications", "metric_samples", "workers", "uploads"}
    passing |= {"sessions", "allowances", "read_marks"}
    assert {table.name for table in backup.TABLES} == set(schema.metadata.tables) - passing
