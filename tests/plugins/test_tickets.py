"""The manual's kind of source passes the contract that we ship."""

import sqlite3
import tomllib
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from eagle_rag import EagleRAG
from eagle_rag.testing.sources import Remote, SourceContract

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "tickets"


class Table(Remote):
    def __init__(self, db, file):
        self.db, self.address, self.missing = db, f"tickets://{file}", f"tickets://{file}-not"
        db.execute("CREATE TABLE tickets (key PRIMARY KEY, title, body, revision)")

    def put(self, texts):
        with self.db:
            self.db.executemany("REPLACE INTO tickets VALUES (?1, ?1, ?2, random())", texts.items())

    def delete(self, *names):
        with self.db:
            self.db.executemany("DELETE FROM tickets WHERE key = ?", zip(names))

    def rename(self, old, new):
        with self.db:
            self.db.execute("UPDATE tickets SET key = ? WHERE key = ?", (new, old))

    @contextmanager
    def outage(self):
        self.db.execute("BEGIN EXCLUSIVE")
        yield
        self.db.rollback()


class TestTickets(SourceContract):
    @pytest.fixture
    def rag(self, loopback, install, tmp_path, monkeypatch):
        project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
        (record := tmp_path / "site" / "tickets-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text("Name: tickets\nVersion: 1\n")
        entry = " = ".join(*project["entry-points"]["eagle_rag"].items())
        (record / "entry_points.txt").write_text(f"[eagle_rag]\n{entry}\n")
        install(record.parent)
        install(EXAMPLE)
        monkeypatch.setenv("EAGLE_RAG_PLUGINS__ENABLED", '["tickets"]')
        with EagleRAG() as service:
            yield service

    @pytest.fixture
    def remote(self, tmp_path):
        with closing(sqlite3.connect(tmp_path / "desk.db")) as db:
            yield Table(db, tmp_path / "desk.db")


def test_the_manual_shows_this_very_code():
    code = (EXAMPLE / "eagle_rag_tickets.py").read_text().partition("\n\n")[2]
    assert code in (ROOT / "docs" / "sources.md").read_text()
