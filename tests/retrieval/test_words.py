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
    "ru bare": "Кредит выдан, и паром стоит у входа в музей.",
    "ru ending": "Он доволен договором и объёмом работ рядом с лицеем.",
    "heart": "Le cœur de la ville est fermé aux voitures.",
    "version": "The pump was mended in v2.1.3, after a long and wet winter of many complaints.",
    "later version": "Version 2.1.30.",
    "candidate": "Version 2.1.3-rc1.",
    "series": "Nobody runs 2.1 any more, as far as the harbour master knows.",
    "bare version": "The gauge came with 5.0.2 and has worked since.",
    "lease": "7.1 Rent is due monthly.\n7.2 Either party may end this lease by letter.",
    "reference": "Notice under clause 7.2 is final. Nothing limits clause\n7.2. See clause 7.2.",
    "rules": "Article 12. Dogs stay on a lead.\n\nArticle 13. Fines under Article 12 are doubled.",
    "fines": "Article 12 applies here. See Article 12.",
    "host": "The gateway is 10.0.0.12, and the valve is XK-4471B.",
    "zh": "型号XK-9000的价格很高。",
    "officer": "Ingrid Vale is the Chief Executive Officer. We follow ISO 9001.",
    "deadline": "Die Frist endet immer am letzten Tag des Monats.",
    "manual.md": "# Contents\n\n8.1. rope_coil\n\n8.2. rope_cut\n\n8.3. rope_tie\n\n"
    "# 8.1. rope_coil\n\nWinds a line onto the drum, and returns its length.\n\n"
    "# 8.2. rope_cut\n\nCall rope_coil first. If rope_coil fails, call rope_coil again.",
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
        ("расписания паромов", ["ru"]),
        ("кредитом", ["ru bare"]),
        ("музеем", ["ru bare"]),
        ("договор", ["ru ending"]),
        ("объем", ["ru ending"]),
        ("лицей", ["ru ending"]),
        ("coeur", ["heart"]),
        ("2.1.3", ["version", "candidate"]),
        ("v2.1.3", ["version"]),
        ("v5.0.2", ["bare version"]),
        ("2.1", ["series"]),
        ("clause 7.2", ["lease", "reference"]),
        ("What does clause 7.2 say?", ["lease"]),
        ("article 12", ["rules", "fines"]),
        ("ISO9001", ["officer"]),
        ("Fahrräder", ["de"]),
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
        ("кредитом", ["кредитом"]),
        ("Reparaturen", ["Reparaturen"]),
        ("Who is the CEO?", ["CEO"]),
        ("XK-9000", ["XK-9000"]),
        ("XK-9000的价格", ["XK-9000", "的价", "价格"]),
        ("2.5 ml", ["2.5", "ml"]),
        ("v5.0.2", ["v5.0.2"]),
        ("gateway 10.0.0.1", ["gateway"]),
        ("gateway 10.0.0.12", ["gateway", "10.0.0.12"]),
        ("gateway valve XK-4471", ["gateway", "valve"]),
        ("valve xk4471b", ["valve", "xk4471b"]),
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


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("valve XK-9999", ["No document in scope mentions XK-9999."]),
        ('"door is not shut" "hoist is red"', ['No passage was found with "hoist is red".']),
        ("Compare syrup doses", []),
        ("Zahlungsfristen", []),
        ("the tenant's SG&A in FY2031", []),
    ],
)
def test_a_notice_names_what_is_absent_and_nothing_else(notes, query, told):
    assert [notice.message for notice in notes.search(query, top_k=1).notices] == told


@pytest.mark.parametrize("query", ["rope_coil", "section 8.1"])
def test_a_section_leads_its_uses_and_the_contents(notes, query):
    assert notes.search(query).hits[0].section == "8.1. rope_coil"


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
