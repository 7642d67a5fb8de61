"""Exact beats near, each language has its own stems, and a reply says what matched."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eagle_rag import EagleRAG
from eagle_rag.db.schema import knowledge_bases
from eagle_rag.index import Entry
from eagle_rag.ingest.sources import from_text
from tests import samples
from tests.inside import beside

NOTES = {
    "client.py": "def call(lamp):\n    return wait(lamp, lamp_timeout, lamp_timeout, trimWick)\n",
    "limits.py": "import os\n\nlamp_timeout = 30\n",
    "wick.js": "function trimWick(lamp) {\n  lamp.cut();\n}\n",
    "lamp": "The lamp timeout is the time after which a lamp times out. Trim the wick.",
    "bus": "The winch is wired to the CAN bus.",
    "tin": "You can open a tin can, if you can.",
    "small dose": "Give 2,5 ml of syrup.",
    "large dose": "Give 25 ml of syrup.",
    "ports": "Open 22,631,9100 on the router.",
    "clause": "4.3.1 The tenant paints the fence every spring.",
    "clauses": "Each clause binds the tenant. Clause 4 has 3 parts.",
    "log": "At noon the rota changed, and the hoist showed door is not shut until it was oiled.",
    "door": "Not every door is shut. Shut the door.",
    "ru": "Расписание паромов меняется каждую весну.",
    "ru other": "Библиотека закрыта по понедельникам.",
    "nl": "De schapen worden elke zomer in de wei geschoren.",
    "de": "Die Fahrradreparaturwerkstatt ist samstags geöffnet.",
    "de other": "Der Bäcker öffnet sonntags nur am Vormittag.",
    "es": "Los pescadores vendieron todas las sardinas en el puerto.",
    "fr": "Les chevaux sont nourris chaque matin dans les écuries.",
}


@pytest.fixture(scope="module")
def notes(tmp_path_factory):
    with EagleRAG(tmp_path_factory.mktemp("notes"), search={"timeout": 60}) as rag:
        names = {source: source if "." in source else "note.txt" for source in NOTES}
        rag.wait(rag.submit([from_text(NOTES[source], source, names[source]) for source in NOTES]))
        yield rag


@pytest.mark.parametrize(
    ("query", "sources"),
    [
        ("lamp_timeout", ["limits.py", "client.py"]),
        ("trimWick", ["wick.js", "client.py"]),
        ("CAN", ["bus"]),
        ("2,5 ml", ["small dose"]),
        ("2.5 ml", ["small dose"]),
        ("25 ml", ["large dose"]),
        ("631", ["ports"]),
        ("clause 4.3", ["clause"]),
        ('"door is not shut"', ["log"]),
        ("паром", ["ru"]),
        ("schaap", ["nl"]),
        ("Werkstatt", ["de"]),
        ("Reparatur von Fahrrädern", ["de"]),
        ("vender sardina", ["es"]),
        ("cheval", ["fr"]),
        ("ecurie", ["fr"]),
    ],
)
def test_the_right_notes_come_first(notes, query, sources):
    results = notes.search(query)
    assert [hit.source for hit in results.hits[: len(sources)]] == sources
    assert results.notices == []


@pytest.mark.parametrize(
    ("query", "matched"),
    [
        ("When do tenants paint a boat?", ["tenants", "paint"]),
        ("Werkstatt am Montag", ["Werkstatt"]),
        ("паром утром", ["паром"]),
        ("lamp_timeout", ["lamp_timeout"]),
        ("631", ["631"]),
        ("opening a tin CAN", ["opening", "tin"]),
    ],
)
def test_a_hit_names_the_words_that_it_has(notes, query, matched):
    assert notes.search(query).hits[0].matched == matched


@pytest.mark.parametrize(
    ("query", "code"), [("zeppelin", "no_word_matched"), ('"shut is door"', "no_phrase_matched")]
)
def test_a_reply_says_when_nothing_matched(notes, query, code):
    results = notes.search(query)
    assert ([notice.code for notice in results.notices], results.degraded) == ([code], [])


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=6) | st.sampled_from([*'"“”_.&^=@~ ', "FY", "19", "CAN", "中文"])))
def test_any_text_is_a_query(notes, pieces):
    if (query := "".join(pieces)).strip():
        assert notes.search(query).degraded == []


def test_an_older_index_serves_while_it_is_written_again(database, eventually):
    with EagleRAG() as rag:
        rag.ingest_text(NOTES["ru"])
        rag.runner.stop()
        key, wired = int(rag.search("весна").hits[0].chunk_id), beside(rag)
        old = {"words": "расписание паромов меняется"}
        wired.indexes["core"].put_terms(1, [Entry(level, key, old) for level in ("chunk", "page")])
        wired.indexes.close()
        with wired.db.write() as conn:
            conn.execute(knowledge_bases.update().values(terms_version=1, languages=[]))

    with EagleRAG(celery={"sweep_interval": 0.2}) as rag:
        assert [notice.code for notice in rag.search("паромов").notices] == ["old_index"]

        rag.runner.start()
        eventually(lambda: rag.search("весна").notices == [])


@pytest.mark.parametrize("where", ["on page 3", "on slide 3", "(p. 3)", "on pages 3-3"])
def test_a_query_may_name_the_page_to_look_at(tmp_path, where):
    pages = ["The picture shows a tugboat.", "Pictures show the quay.", "Gulls nest on the mole."]
    samples.pdf(tmp_path / "album.pdf", pages)
    with EagleRAG(tmp_path / "home") as rag:
        rag.ingest(tmp_path / "album.pdf")
        assert rag.search(f"What does the picture show {where}?").hits[0].page == 3
        assert rag.search("What does the picture show on page 9?").hits[0].page != 3
