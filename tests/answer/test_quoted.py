"""Answers with no language model, by the real readers."""

import json
import random
import re
from pathlib import Path

import pytest

from eagle_rag import EagleRAG
from eagle_rag.errors import BadRequest
from tests.answer.library import HANDBOOK, KETTLE

ROOT = Path(__file__).parents[2]


def talk(rag, *questions):
    history = []
    for question in questions:
        answer = rag.ask(question, history=history)
        history += [{"role": "user", "content": question}]
        history += [{"role": "assistant", "content": answer.answer}]
    return answer


@pytest.mark.parametrize(
    ("question", "said"),
    [
        (
            "How much holiday do staff have?",
            "Employees get 25 days of paid vacation per year.",
        ),
        ("How much is the marquee deposit?", "The deposit is forty crowns per marquee."),
        ("Can I work from home?", "Staff may work from home on Mondays and Fridays."),
        ("Got a quick question, okay? Tell me the maximum crane load.", "12 tonnes"),
        ("Is the kettle made in Portugal?", "The kettle is made in Portugal."),
        ("What is the price of the Grande?", "Grande, Price: 40 € [1]"),
        ("Which team is Flo in?", "Flo Marsh, Team: Legal [1]"),
        ("What is the torque for XK-4472?", "XK-4472, Torque (Nm): 95 [1]"),
        ("What was the amount of order A-1501?", "A-1501, Amount: 807 [1]"),
        ("What does clause 7.2 say?", "7.2 The customer insures the goods. [1]"),
    ],
)
def test_it_answers_with_one_citation(office, question, said):
    *pieces, answer = office.stream(question)
    assert said in answer.answer == "".join(pieces)
    assert len(answer.citations) == 1
    assert not (answer.closest or answer.degraded or answer.generated)


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("What is the parental leave policy?", ""),
        ("Can I fly business class?", ""),
        ("What colour is the kettle?", ""),
        ("What is the capacity of Wembley?", "No document mentions Wembley."),
        ("What is the torque for XK-4473?", "No document mentions XK-4473."),
        ("What is the total amount for the North region?", "A language model would"),
        ("what?", ""),
    ],
)
def test_what_is_only_close_is_no_answer(office, question, reason):
    answer = office.ask(question)
    assert answer.answer.startswith(
        f"The answer was not found in these documents. {reason}".strip()
    )
    assert answer.closest and not answer.citations


@pytest.mark.parametrize(
    ("question", "said", "file"),
    [
        ("Northwind net sales 2021", "Total net sales, 2021: $5,210 million", "a.md"),
        ("What were Northwind's sales in FY17?", "Total net sales, 2017: $3,870 million", "b.md"),
        ("What are Northwind's net sales?", "Total net sales, 2021: $5,210 million", "a.md"),
        ("Fabrikam net sales in Europe in 2021", "Net sales, 2021: $700 million", "c.md"),
        ("Fabrikam R&D 2020", "Research and development, 2020: $290 million", "c.md"),
        ("Fabrikam diluted earnings per share 2021", "per share, 2021: $4.20 — Fabrikam", "c.md"),
    ],
)
def test_a_figure_comes_from_its_cell(reports, question, said, file):
    answer = reports.ask(question)
    assert said in answer.answer
    assert [citation.name for citation in answer.citations] == [file]


@pytest.mark.parametrize(
    ("question", "reason"),
    [
        ("What were Apple's net sales in 2021?", "No document mentions Apple."),
        ("What were Globex's net sales in 2021?", "No document is about Globex."),
        ("what were tesla's net sales in 2021", ""),
        ("Northwind net sales Q4 2021", ""),
        ("Northwind net sales 2012", "The documents about Northwind cover 2018 and 2021."),
        ("How many employees are there?", "Name one."),
        ("What was Fabrikam's net income in 2021?", ""),
    ],
)
def test_who_and_when_must_fit(reports, question, reason):
    answer = reports.ask(question)
    assert reason in answer.answer and not answer.citations


def test_things_that_are_nearly_alike_are_told_apart(shop):
    assert shop.ask("X200 battery life").answer == "Battery life: 8 hours — X200 [1]"
    assert "14 hours" in shop.ask("X200 Pro battery life").answer
    assert (
        "1.0 kg"
        in talk(shop, "X200 Pro battery life", "And the X200?", "How much does it weigh?").answer
    )
    assert "£89" in shop.ask("How much is the Ergo chair?").answer
    assert "Follow the link" in shop.ask("how do i reset my password").answer
    for question in (
        "What is the warranty on the X200?",
        "price of the 140 cm desk",
        "is sqlite thread safe",
    ):
        assert not shop.ask(question).citations, question


def test_a_cell_of_a_pdf_is_cited_by_its_own_box(rag):
    rag.ingest(ROOT / "examples/documents/ferry-guide.pdf")
    (citation,) = rag.ask("When does the evening ferry leave Gullwick?").citations
    (table,) = rag.documents.tables(citation.document_id).items
    row = next(row for row in table.rows if "18:45" in row.cells)
    assert list(citation.boxes) == [row.boxes[row.cells.index("18:45")]]


def test_what_needs_a_model_gets_its_parts_and_a_line_that_says_so(office, reports):
    for rag, question, parts in [
        (reports, "Compare Northwind's and Fabrikam's net sales in 2021", ["5,210", "9,730"]),
        (reports, "How did Northwind's net sales change from 2018 to 2021?", ["4,020", "5,210"]),
        (office, "What do the Mini and the Grande cost combined?", ["25 €", "40 €"]),
        (office, "Summarise the staff handbook", ["- Holidays", "- Equipment"]),
        (office, "List all the rules on expenses", ["second class", "30 days"]),
    ]:
        text = rag.ask(question).answer
        assert all(part in text for part in parts), text
        assert text.splitlines()[-1].startswith("A language model would")


def test_rows_that_fit_alike_are_all_given(office):
    answer = office.ask("Who is in the Sales team?")
    assert [c.quote.split(" | ")[0] for c in answer.citations] == ["| Ann Reyes", "| Bo Lind"]


def test_a_conversation_keeps_its_subject_until_another_is_named(reports):
    start = ["What were Northwind's net sales in 2021?", "How many employees are there?"]
    assert "8,400" in talk(reports, *start).answer
    assert "6,100" in talk(reports, *start, "And in 2018?").answer
    assert "15,250" in talk(reports, *start, "And in 2018?", "What about Fabrikam?").answer
    assert "$310" in talk(reports, *start, "And research and development?").answer
    assert not talk(reports, *start, "What about Tesla?", "And net sales?").citations


def test_a_follow_up_about_things(office):
    assert "25 €" in talk(office, "What is the price of the Grande?", "What about the Mini?").answer
    assert (
        "Portugal" in talk(office, "How long is the kettle's warranty?", "Where is it made?").answer
    )
    assert (
        "25 days"
        in talk(
            office, "Where is the kettle made?", "How many days of vacation do employees get?"
        ).answer
    )


def test_a_wrong_history_is_refused(office):
    with pytest.raises(BadRequest, match="role"):
        office.ask("Why?", history=[{"role": "system", "content": "Be brief."}])


@pytest.mark.parametrize(
    ("text", "question", "said", "other"),
    [
        ("Die Kündigungsfrist beträgt drei Monate. Die Kantine ist von 11 bis 14 Uhr geöffnet.",
         "Wie lang ist die Kündigungsfrist?", "drei Monate", "Wie hoch ist das Gehalt?"),
        ("Стоимость доставки составляет 300 рублей. Магазин работает без выходных.",
         "Сколько стоит доставка?", "300 рублей", "Кто директор компании?"),
        ("本产品在深圳制造。水壶的保修期为两年，自购买之日起计算。",
         "水壶的保修期是多久？", "两年", "法国的首都在哪里？"),
    ],
)  # fmt: skip
def test_other_languages(text, question, said, other):
    with EagleRAG(reader={"wait": 600}) as rag:
        rag.ingest_text(text)
        assert said in rag.ask(question).answer
        assert not rag.ask(other).citations


@pytest.mark.parametrize("is_missing", [True, False])
def test_with_no_reader_only_what_is_certain_is_answered(tmp_path, is_missing):
    with EagleRAG(reader={"folder": tmp_path} if is_missing else {"enabled": False}) as rag:
        rag.ingest_text(HANDBOOK, name="handbook.md")
        rag.ingest_text(KETTLE, name="kettle.md")
        assert "forty crowns" in rag.ask("How much is the marquee deposit?").answer
        assert "40 €" in rag.ask("What is the price of the Grande?").answer
        unsure = rag.ask("How much annual leave do staff have?")
        assert unsure.closest and not unsure.citations
        assert [item.part for item in unsure.degraded] == ["reader"] * is_missing
        assert ("not found so far" in unsure.answer) == is_missing
        assert all("models pull" in item.reason for item in unsure.degraded)


def test_labels_tell_apart_files_of_one_name(rag):
    for year, budget in ((2023, 500), (2024, 900)):
        rag.ingest_text(
            f"The budget is {budget} euros.", source=f"/a/{year}/plan.md", name="plan.md"
        )
    labels = {citation.label for citation in rag.ask("What is the budget?").citations}
    assert labels == {"2023/plan.md", "2024/plan.md"}


def test_a_documents_own_references_do_not_pass_for_citations(rag):
    rag.ingest_text("Cats purr[2] at rest [7][8].", name="cats.txt")
    answer = rag.ask("When do cats purr?")
    assert re.findall(r"\[\d+\]", answer.answer) == ["[1]"]
    assert answer.citations[0].quote == "Cats purr[2] at rest [7][8]."


def test_the_floor_on_loosely_worded_questions(rag):
    rag.ingest(ROOT / "examples/documents")
    right = wrong = 0
    for asked in map(json.loads, (ROOT / "benchmarks/questions.jsonl").read_text().splitlines()):
        answer = rag.ask(asked["query"])
        is_right = any(each in answer.answer for each in asked["answers"])
        right, wrong = right + is_right, wrong + bool(answer.citations and not is_right)
    assert right >= 22 and wrong <= 3


def test_any_text_and_question_give_quotes_that_stand_in_their_passages(rag):
    rng, cited = random.Random(0), 0
    bits = [
        "The tea pot holds ",
        "7 cups",
        ". ",
        "\n",
        "\n\n",
        "| ",
        "\n|---|---|\n",
        "• ",
        "[3] ",
        "2019 ",
        "(",
        "\\",
    ]
    asked = [
        "How many cups does the tea pot hold?",
        "tea pot 2019",
        "sum of tea and pot",
        "( and \\",
    ]
    for number in range(20):
        text = "".join(rng.choices(bits, k=rng.randint(9, 60))) + " tea"
        receipt = rag.ingest_text(text, source="one", name="notes.md")
        chunks = {c.chunk_id: c.text for c in rag.documents.chunks(receipt.document_id).items}
        answer = rag.ask(
            asked[number % 4], history=[{"role": "user", "content": rng.choice(asked)}]
        )
        for citation in answer.citations:
            assert f"[{citation.number}]" in answer.answer
            assert citation.quote.split() and set(citation.quote.split()) <= set(
                chunks[citation.chunk_id].split()
            )
            cited += 1
    assert cited > 3
