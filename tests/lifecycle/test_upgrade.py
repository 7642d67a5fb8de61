"""Data of every released format opens; an upgrade keeps a copy; newer data is refused."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.db import upgrade
from eagle_rag.errors import BadSetting
from tests.evidence import best, fill, findings, parsed
from tests.inside import beside
from tests.lifecycle.make_fixtures import FIXTURES

pytestmark = pytest.mark.usefixtures("scripted_encoder")

# It rewrites a table that others refer to, as SQLite must for most changes of a column.
NEXT = f"""
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{upgrade.HEAD}"

def upgrade():
    how = "always" if op.get_context().dialect.name == "sqlite" else "auto"
    with op.batch_alter_table("documents", recreate=how) as table:
        table.add_column(sa.Column("novelty", sa.Text()))
"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def install(more=""):
        folder = shutil.copytree(upgrade.MIGRATIONS, tmp_path / f"migrations{len(more)}")
        (folder / "versions" / "9000_next.py").write_text(NEXT + more)
        monkeypatch.setattr(upgrade, "MIGRATIONS", folder)
        monkeypatch.setattr(upgrade, "HEAD", "9000")

    return install


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as conn:
        return conn.execute(statement).fetchall()


def test_the_present_format_has_its_fixtures():
    assert (FIXTURES / upgrade.HEAD).is_dir(), "run python -m tests.lifecycle.make_fixtures"


@pytest.mark.parametrize("kind", ["home", "backup"])
@pytest.mark.parametrize("written", sorted(FIXTURES.glob("*")), ids=lambda path: path.name)
def test_what_any_release_wrote_opens(written, kind, home, monkeypatch, eventually):
    for name in ("PROVIDER", "MODEL", "BASE_URL"):
        monkeypatch.delenv(f"EAGLE_RAG_EMBEDDING__TEXT__{name}")
    if kind == "home":
        with zipfile.ZipFile(written / "home.zip") as packed:
            packed.extractall(home)
    with EagleRAG() as rag:
        if kind == "backup":
            rag.upkeep.restore(written / "backup.zip")
        rag.runner.start()
        rag.jobs.wait(list(parsed(rag)))
        eventually(lambda: not any(base.notice for base in rag.kbs.list().items))  # read again
        rag.jobs.wait(list(parsed(rag)))
        # A release may write the index anew, but nothing else may need mending.
        assert set(findings(rag.upkeep.verify(repair=True))) <= {"index_lost"}

        statuses = {document.source: document.status for document in rag.documents.list().items}
        assert statuses == dict.fromkeys(["guide", "boats", "unfinished"], "ready") | {
            "broken": "failed"
        }
        hit = rag.search("where can a bus be left?", scope=Scope(tags=["visit"])).hits[0]
        assert (hit.name, hit.page, hit.section) == ("guide.pdf", 2, "Parking")
        assert rag.page_image(hit.document_id, 2).startswith(b"\x89PNG")
        assert rag.search("boat", scope=Scope(where={"year": 2024})).hits[0].source == "boats"
        assert (best(rag, "honey", "club"), best(rag, "pottery kiln")) == ("bees", "unfinished")
        everything = Scope(["default", "club"])
        seen = {
            document.source for document in rag.view(role="read").documents.list(everything).items
        }
        assert seen == {*statuses, "bees"}
        if written.name >= "0006":
            assert rag.view(groups=["hr"]).documents.by_source("pay", "club").readers == [
                "group:hr"
            ]
            assert "dawn" in rag.conversations.get("trip").turns[0].answer.answer
            assert rag.feedback.list().total == 1 and rag.audit.list().total > 5


def test_the_upgrade_takes_deleted_bases_out_of_keys(home):
    with zipfile.ZipFile(FIXTURES / "0001" / "home.zip") as packed:
        packed.extractall(home)
    row = """('k', 'k', 'digest', 'read', '["club", "default", "gone"]', 1, NULL)"""
    sql(home / "eagle.db", f"INSERT INTO api_keys VALUES {row}")
    with EagleRAG() as rag:
        assert [key.kb_names for key in rag.keys.list()] == [["club", "default"]]


def test_a_home_and_a_backup_are_upgraded_and_the_home_is_copied_first(home, next_release):
    with EagleRAG() as rag:
        rag.ingest_text("The ferry leaves at dawn.", source="boats", tags=["sea"])
        made = rag.upkeep.backup("old.zip")
    copy = home / "eagle.db.before-9000"

    next_release("    raise RuntimeError('the power fails')")
    with EagleRAG() as rag, pytest.raises(RuntimeError, match="power"):
        rag.documents.list()
    assert "novelty" not in str(sql(home / "eagle.db", "PRAGMA table_info(documents)"))

    next_release()
    with EagleRAG() as rag:
        assert rag.search("ferry", scope=Scope(tags=["sea"])).hits
        assert sql(home / "eagle.db", "SELECT novelty FROM documents") == [(None,)]
        assert sql(copy, "SELECT text FROM chunks") == [("The ferry leaves at dawn.",)]
        assert sql(copy, "SELECT * FROM alembic_version") != [("9000",)]
        with beside(rag).db.read() as conn:
            assert conn.exec_driver_sql("PRAGMA foreign_keys").scalar()
        rag.upkeep.compact()
        assert not copy.exists()
    with EagleRAG("fresh") as rag:
        rag.upkeep.restore(made.path)
        assert rag.search("ferry", scope=Scope(tags=["sea"])).hits


def test_a_shared_database_is_upgraded_only_on_request(postgres_url, next_release):
    with EagleRAG(database={"url": postgres_url}) as rag:
        fill(rag)
    next_release()
    with EagleRAG(database={"url": postgres_url}) as rag:
        with pytest.raises(BadSetting, match="eagle-rag migrate"):
            rag.documents.list()
        rag.migrate()
        assert best(rag, "ferry") == "boats"


def test_newer_data_is_refused_and_untouched(home, next_release, command):
    next_release()
    with EagleRAG() as rag:
        rag.kbs.create("club")
        rag.upkeep.backup("newer.zip")
    before = (home / "eagle.db").read_bytes()

    assert "newer Eagle-RAG" in command("verify", status=2).stderr
    assert (home / "eagle.db").read_bytes() == before
    assert "newer Eagle-RAG" in command("restore", "newer.zip", status=2, EAGLE_RAG_HOME="b").stderr


def test_a_folder_that_the_first_release_synced_stays_in_sync(home, inbox):
    with zipfile.ZipFile(FIXTURES / "0001" / "home.zip") as packed:
        packed.extractall(home)
    state = {"files": 1, "last_good_at": 5.0, "error": None, "failed_at": None}
    sql(home / "eagle.db", f"INSERT INTO facts VALUES ('sync:1:{inbox}', '{json.dumps(state)}')")
    managed = f"source = '{inbox}/boats.txt', sync_root = '{inbox}', stamp = '1:1:1'"
    sql(home / "eagle.db", f"UPDATE documents SET {managed} WHERE source = 'boats'")
    (inbox / "ferries.txt").write_text("The ferry leaves at dawn.")
    with EagleRAG() as rag:
        (known,) = rag.sources.list().items
        assert (known.address, known.files, known.last_good_at) == (str(inbox), 1, 5)
        done = rag.folders.sync(inbox, settle=0, wait="none")
        assert [change.action for change in done.changes] == ["renamed"]
