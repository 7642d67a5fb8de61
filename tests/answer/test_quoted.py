import random
import re

import pytest

from eagle_rag.config.models import Rerank, TextEmbedding
from eagle_rag.models import reranker, text_encoder
from eagle_rag.records import Degraded, Turn
from tests.answer.asking import ask, hit
from tests.providers import Provider, refuse

MANUAL = [
    hit(
        "Safety\n\nUnplug the kettle before you clean it. Never immerse the base in water.\n\n"
        "• Descale the kettle every month with citric acid\n• Rinse it twice",
        page=2,
    ),
    hit(
        "Keep your receipt. Acme Inc. gives a warranty of 2.5 years, e.g. against leaks. "
        "The kettle is made in Portugal.",
        page=7,
    ),
    hit(
        "Prices\n\n| Model | Capacity | Price |\n|---|---|---|\n| Mini | 0.8 l | 25 € |\n"
        "| Grande \\| XL | 1.7 l | 40 € |\n\nPrices include tax.",
        page=9,
        kind="table",
    ),
]


@pytest.fixture(scope="module")
def minilm():
    return text_encoder(TextEmbedding(), 1)


@pytest.fixture(params=["working", "absent", "down"])
def encoder(request, minilm, tmp_path):
    down = text_encoder(TextEmbedding(folder=tmp_path), 1)
    return {"working": minilm, "absent": None, "down": down}[request.param]


@pytest.mark.parametrize(
    ("question", "quote", "page"),
    [
        (
            "How long is the warranty?",
            "Acme Inc. gives a warranty of 2.5 years, e.g. against leaks.",
            7,
        ),
        ("Where is the kettle made?", "The kettle is made in Portugal.", 7),
        (
            "how often should I descale",
            "• Descale the kettle every month with citric acid\n• Rinse it twice",
            2,
        ),
        ("What is the price of the Grande?", "Model: Grande | XL; Capacity: 1.7 l; Price: 40 €", 9),
    ],
)
def test_the_statement_that_answers_comes_first(encoder, question, quote, page):
    streamed, answer, _ = ask(question, MANUAL, encoder=encoder)
    assert streamed == answer.answer
    assert answer.answer.startswith(f"{quote} [1]")
    assert (answer.citations[0].page, answer.citations[0].label) == (page, "manual.pdf")
    assert not answer.generated


@pytest.mark.parametrize(
    "question",
    [
        "Who won the World Cup in 2018?",
        "How do I reset my router password?",
        "What is the capacity of Wembley?",
        "what?",
    ],
)
def test_a_question_about_something_else_is_not_found(encoder, question):
    _, answer, _ = ask(question, MANUAL, encoder=encoder)
    assert not answer.citations
    certain = answer.answer == "The answer was not found in these documents."
    assert certain != bool(answer.degraded)


def test_an_encoder_finds_an_answer_in_other_words(minilm):
    hits = [hit("The office opens at nine. Employees get 25 days of paid vacation per year.")]
    _, answer, _ = ask("How much annual leave do staff have?", hits, encoder=minilm)
    assert answer.answer == "Employees get 25 days of paid vacation per year. [1]"


def test_the_sentence_that_answers_beats_one_that_shares_more_words(minilm):
    hits = [
        hit("The museum's shop sells museum guides, maps and posters."),
        hit("Doors shut at 17:30 each day.", section="Visiting the museum"),
    ]
    _, answer, _ = ask("What time does the museum close?", hits, encoder=minilm)
    assert answer.citations[0].quote == "Doors shut at 17:30 each day."


def test_a_page_number_is_no_quote(encoder):
    hits = [hit("Cars park behind the gym.\n\n21", section="Where to park cars")]
    _, answer, _ = ask("Where do cars park?", hits, encoder=encoder)
    assert [citation.quote for citation in answer.citations] == ["Cars park behind the gym."]


def test_a_reranker_orders_the_quotes_and_its_outage_is_named():
    hits = [hit("Lamps are checked weekly."), hit("When dusk falls, lamps are checked again.")]
    with Provider() as server:  # it counts shared words, stop words too
        model = reranker(Rerank(provider="api", model="m", base_url=server.url))
        _, reranked, _ = ask("When are lamps checked?", hits, reranker=model)
        server.always = refuse(401)
        _, plain, _ = ask("When are lamps checked?", hits, reranker=model)
    assert reranked.answer.startswith("When dusk falls") and not reranked.degraded
    assert plain.answer.startswith("Lamps are checked weekly.")
    assert [degraded.part for degraded in plain.degraded] == ["reranker"]


def test_a_label_is_quoted_with_its_value(encoder):
    hits = [hit("Annual plan\n\nAda Okafor\n\nTREASURER\n\nWe met twice. All was well.")]
    assert "Ada Okafor" in ask("Who is the treasurer?", hits, encoder=encoder)[1].answer


def test_rows_that_fit_equally_are_all_quoted(encoder):
    rows = [f"| {name} | Sales |" for name in ("Ann", "Bo", "Cy", "Di", "Ed")]
    table = "\n".join(["| Person | Team |", "|---|---|", "| Flo | Legal |", *rows])
    _, answer, _ = ask("Who is in the Sales team?", [hit(table, kind="table")], encoder=encoder)
    assert sorted(citation.quote for citation in answer.citations) == rows


@pytest.mark.parametrize("kind", ["code", "text"])
def test_code_is_quoted_as_it_is_and_the_prose_around_it_as_prose(kind):
    code = "def largest(sizes):\n    return sorted(sizes)[::-1][0]"
    hits = [hit(f"{code}\n\nIt is slow. Lists may be empty.", kind=kind)]
    assert code in ask("largest size", hits)[1].answer
    assert ask("empty lists", hits)[1].answer == "Lists may be empty. [1]"


def test_an_encoder_that_is_down_is_reported_and_not_waited_for_twice():
    with Provider() as server:
        server.always = refuse(401)
        encoder = text_encoder(TextEmbedding(provider="openai", base_url=server.url), 1)
        _, first, _ = ask("warranty", MANUAL, encoder=encoder)
        _, second, _ = ask("warranty", MANUAL, encoder=encoder, degraded=first.degraded)
    assert [degraded.part for degraded in second.degraded] == ["encoder"]
    assert second.citations and len(server.requests) == 1


def test_chinese(encoder):
    hits = [hit("本产品在深圳制造。水壶的保修期为两年，自购买之日起计算。清洗前请拔下电源插头！")]
    _, answer, _ = ask("水壶的保修期是多久？", hits, encoder=encoder)
    assert answer.answer == "水壶的保修期为两年，自购买之日起计算。 [1]"
    assert not ask("法国的首都在哪里？", hits, encoder=encoder)[1].citations


def test_not_found_is_not_certain_while_documents_or_parts_are_missing():
    down = [Degraded("encoder", "It is down.")]
    _, answer, _ = ask("Who won?", MANUAL, degraded=down, pending=2)
    assert "not found so far" in answer.answer
    assert "2 documents" in answer.answer and "encoder" in answer.answer
    assert (answer.degraded, answer.pending) == (down, 2)


@pytest.mark.parametrize(
    ("sources", "labels"),
    [
        (["/a/2023/plan.md", "/a/2024/plan.md"], ["2023/plan.md", "2024/plan.md"]),
        (["C:\\a\\x\\plan.md", "C:\\b\\x\\plan.md"], ["a/x/plan.md", "b/x/plan.md"]),
        (["crm-1", "crm-2"], ["plan.md (crm-1)", "plan.md (crm-2)"]),
    ],
)
def test_labels_tell_apart_files_of_one_name(sources, labels):
    hits = [hit(f"The budget is {n} euros.", s, name="plan.md") for n, s in enumerate(sources)]
    assert [c.label for c in ask("What is the budget?", hits)[1].citations] == labels


def test_a_documents_own_references_do_not_pass_for_citations():
    _, answer, _ = ask("Do cats purr?", [hit("Cats purr[2] at rest [7][8].")])
    assert re.findall(r"\[\d+\]", answer.answer) == ["[1]"]
    assert answer.citations[0].quote == "Cats purr[2] at rest [7][8]."


def test_a_follow_up_leans_on_the_last_question_but_answers_its_own(encoder):
    history = [Turn("user", "Where is the kettle made?"), Turn("assistant", "In Portugal [1].")]
    _, answer, queries = ask("And its warranty?", MANUAL, encoder=encoder, history=history)
    assert queries == ["Where is the kettle made? And its warranty?"]
    assert "2.5 years" in answer.citations[0].quote
    assert ask("Who runs IT support?", MANUAL, history=history)[2] == ["Who runs IT support?"]


def test_a_follow_up_that_names_only_a_new_subject(encoder):
    history = [Turn("user", "What is the price of the Mini?"), Turn("assistant", "25 € [1]")]
    _, answer, _ = ask("What about the Grande?", MANUAL, encoder=encoder, history=history)
    assert "40 €" in answer.citations[0].quote


CRANE = [
    hit("The crane lifts up to 12 tonnes. The crane is checked after any heavy lift."),
    hit(
        "| Service | Fee |\n|---|---|\n| Crane lift | 95 crowns |\n| Berth | 3 crowns |",
        kind="table",
    ),
]


def test_a_question_of_cost_gets_the_price(encoder):
    _, answer, _ = ask("What does a crane lift cost?", CRANE, encoder=encoder)
    assert "95 crowns" in answer.citations[0].quote


def test_a_follow_up_keeps_what_was_asked_about_its_new_subject(encoder):
    history = [Turn("user", "What is the fee for a berth?"), Turn("assistant", "3 crowns [1]")]
    hits = [CRANE[1], CRANE[0]]  # as a search for both questions gives them
    _, answer, _ = ask("And the crane?", hits, encoder=encoder, history=history)
    assert "95 crowns" in answer.citations[0].quote


def test_a_picture_with_no_words_is_pointed_to():
    _, answer, _ = ask("a red circle", [hit("", "/docs/logo.png"), *MANUAL])
    assert "picture" in answer.answer
    assert [citation.name for citation in answer.citations] == ["logo.png"]


def test_every_quote_stands_in_its_passage_and_answers_stay_short():
    rng, cited = random.Random(0), 0
    bits = [
        "tea ",
        "Pot ",
        "7 ",
        ". ",
        "\n",
        "\n\n",
        "| ",
        "\n|---|\n",
        "• ",
        "茶壶。",
        "[3] ",
        "x" * 90,
    ]
    for _ in range(300):
        hits = [
            hit("".join(rng.choices(bits, k=rng.randint(9, 80))), f"/{n}", kind=kind)
            for n, kind in enumerate(["text", "table", "code"])
        ]
        _, answer, _ = ask("tea pot", hits)
        for number, citation in enumerate(answer.citations, 1):
            assert citation.number == number and f"[{number}]" in answer.answer
            assert citation.quote and citation.quote in hits[int(citation.name)].text
            cited += 1
        assert len(answer.answer) < 3500
    assert cited > 300
