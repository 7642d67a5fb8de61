"""A query's names choose documents by what they are about, whatever their files are called."""

import pytest

from eagle_rag import EagleRAG, Scope
from eagle_rag.ingest.sources import from_text
from tests.retrieval import library


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    with EagleRAG(tmp_path_factory.mktemp("reports"), search={"timeout": 60}) as rag:
        texts = {name: library.report(*about) for name, about in library.REPORTS.items()}
        rag.wait(rag.submit([from_text(text, name, name) for name, text in texts.items()]))
        yield rag


def test_ranking_stays_above_its_floor(reports):
    ranks = []
    for query, *place in library.questions():
        places = [[hit.name, hit.section] for hit in reports.search(query).hits]
        ranks.append(places.index(place) + 1 if place in places else 99)
    assert sum(rank == 1 for rank in ranks) >= 0.85 * len(ranks), ranks
    assert sum(rank <= 5 for rank in ranks) >= 0.95 * len(ranks), ranks


def test_listings_and_hits_say_what_a_document_is(reports):
    found = {d.name: (d.subject, d.period) for d in reports.documents.list().items}
    assert found == library.REPORTS
    hit = reports.search("Norvane turbines 2029").hits[0]
    assert (hit.title, hit.subject, hit.period) == ("Norvane Group", "Norvane", 2029)


@pytest.mark.parametrize(
    "name", ["Blue Heron", "blue heron", "BlueHeron", "BluHe", "bluhe", "Blue Heron Group"]
)
def test_a_name_is_known_as_people_write_it(reports, name):
    results = reports.search(f"head office of {name} in FY32")
    (named,) = results.names
    assert (named.text, named.document_ids[0]) == (name, results.hits[0].document_id)
    assert (results.hits[0].subject, results.hits[0].period) == ("Blue Heron", 2032)


def test_a_word_of_a_name_is_no_name(reports):
    assert not reports.search("which copper pipes are blue?").names


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("Compare Norvane's and Copper Finch's revenue in 2029", {"Norvane", "Copper Finch"}),
        ("Norvane revenue in 2029 and 2032", {2029, 2032}),
    ],
)
def test_each_that_is_named_gets_its_share(reports, query, meant):
    hits = reports.search(query, top_k=4).hits
    for each in meant:
        own = [hit for hit in hits if each in (hit.subject, hit.period)]
        assert (len(own), own[0].section) == (2, "Results")
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_name_that_matches_nothing_is_told(reports):
    results = reports.search("Quillfeather revenue compared with that in Tillamook")
    assert [(n.text, n.document_ids, n.mentioned) for n in results.names] == [
        ("Quillfeather", [], False),
        ("Tillamook", [], True),
    ]
    assert [(n.code, "Quillfeather" in n.message) for n in results.notices] == [
        ("unknown_name", True)
    ]
    assert reports.ask("What was the revenue of Quillfeather?").notices == results.notices


def test_a_name_does_not_widen_the_scope(reports):
    results = reports.search("Norvane revenue", scope=Scope(sources=["download (0).md"]))
    assert {hit.subject for hit in results.hits} == {"Blue Heron"}
    assert [(name.document_ids, name.mentioned) for name in results.names] == [([], False)]


def test_a_contents_page_yields_to_what_it_lists(reports):
    assert reports.search("Norvane 2029 suppliers insurance leases").hits[0].section != "Contents"


@pytest.mark.parametrize(
    ("query", "source"),
    [
        ("What did the Norvane truck hit?", "mentions it"),
        ("May I bring my dog to work at Norvane?", "does not"),
    ],
)
def test_a_note_is_not_buried_under_the_reports_of_a_name(rag, query, source):
    notes = {
        "mentions it": "A Norvane truck hit the gate on Monday.",
        "does not": "You may bring your dog to work on Fridays.",
        "report": library.report("Norvane", 2029),
    }
    rag.wait(rag.submit([from_text(text, key, "note.md") for key, text in notes.items()]))
    results = rag.search(query)
    assert (results.hits[0].source, len(results.names[0].document_ids)) == (source, 1)


def test_a_term_that_a_text_merely_uses_is_not_its_subject(rag):
    tips = (f"# Tip {n}\n\nIf EFI fails, look at what EFI logs in step {n}." for n in range(12))
    receipt = rag.ingest_text(
        "# Notes on booting\n\nFor admins.\n\n" + "\n\n".join(tips), name="a.md"
    )
    assert rag.documents.get(receipt.document_id).subject is None


@pytest.mark.parametrize(
    "query",
    ["Summarize Norvane", "Quels sont les risques de Norvane?", "Compare revenue at Norvane"],
)
def test_a_sentences_first_word_is_no_unknown_name(reports, query):
    assert reports.search(query).notices == []


def add(rag, texts, name="a.md"):
    rag.wait(rag.submit([from_text(text, source, name) for source, text in texts.items()]))
    return {document.source: document for document in rag.documents.list().items}


def test_a_name_may_have_signs_and_accents(rag):
    typed = {
        "O'Reilly": ["O'Reilly's", "O’Reilly", "oreilly"],
        "Müller & Söhne": ["Müller & Söhne", "Muller and Sohne", "Mueller", "M&S"],
        "AT&T": ["AT&T", "at&t"],
        "Ørsted": ["Ørsted", "Orsted"],
        "Lacy's": ["Lacy's", "lacys"],
    }
    report = library.report("Norvane", 2029) + "\n\nWe thank Norvane's staff."
    texts = {firm: report.replace("Norvane", firm).replace("'s's", "'s") for firm in typed}
    for firm, document in add(rag, texts).items():
        assert document.subject == firm
        for name in typed[firm]:
            results = rag.search(f"head office of {name}")
            assert [it.document_ids for it in results.names] == [[document.document_id]], name
            assert results.hits[0].source == firm


def test_a_common_word_or_a_term_is_no_subject(rag):
    sentences = {
        "EBITDA Bridge": "In month {n} the costs cut EBITDA, and EBITDA fell.",
        "ENGINE": "Pass ENGINE to the call. If ENGINE is null, step {n} is skipped.",
        "Bugs": "Bugs are listed. Bugs get a number. Bugs have owners. We fix bugs in week {n}.",
        "Noteworthy changes": "Noteworthy changes came in spring, on {n} days.",
    }
    texts = {
        title: f"# {title}\n\nFor staff.\n\n"
        + "\n\n".join(f"# Part {n}\n\n{sentence.format(n=n)}" for n in range(12))
        for title, sentence in sentences.items()
    }
    assert {document.subject for document in add(rag, texts).values()} == {None}


@pytest.mark.parametrize("whose", ["Norvane", "the team"])
def test_notes_do_not_crowd_out_the_report_that_is_named(rag, whose):
    notes = {f"{n}": f"Meeting {n}: how many people {whose} may employ in 2029." for n in range(60)}
    add(rag, notes | {"report": library.report("Norvane", 2029)})
    hits = rag.search("How many people did Norvane employ in 2029?", top_k=6).hits
    assert sum(hit.source == "report" for hit in hits) >= 3
    assert "People" in [hit.section for hit in hits]


def test_a_text_that_is_its_own_subject_is_named_by_title_and_version(rag):
    def licence(title, version, cites):
        filler = "Whoever passes on a copy of the work must keep every notice in it whole. " * 9
        clauses = (
            f"{n}. This License, like the {cites}, covers patents. {filler}" for n in range(9)
        )
        return f"\n    {title}\n    Version {version}, June 2031\n\n" + "\n\n".join(clauses)

    texts = {
        "tern": licence("Tern License", "2.0", "Harbour Open Data License"),
        "old": licence("HARBOUR OPEN DATA LICENSE", "1.1", "Tern License"),
        "new": licence("Harbour Open Data License", "2.0", "Tern License"),
        "letter": "Dear Ingrid,\n\nThe boat has come.",
    }
    found = add(rag, texts, "a.txt")
    assert (found["tern"].title, found["letter"].title) == ("Tern License Version 2.0", None)
    for query, sources in {
        "HODL 1.1 patents": ["old", "old"],
        "patents in HODLv2": ["new", "new"],
        "Tern licence 2.0 patents": ["tern", "tern"],
        "Compare the Tern and HODL 2 licences on patents": ["new", "tern"],
    }.items():
        results = rag.search(query, top_k=2)
        assert (sorted(hit.source for hit in results.hits), results.notices) == (sources, []), query


def test_the_title_is_the_outermost_heading(rag):
    text = "# Winch manual\n\n## Ingrid Vale\n\nWritten at the harbour."
    assert add(rag, {"a": text})["a"].title == "Winch manual"
