"""SQL on stored tables, as MCP and the language model have it."""

import random

import pytest
import xlsxwriter

from eagle_rag import Scope
from eagle_rag.errors import BadRequest, NotFound
from eagle_rag.tools import sql_copy, tables
from eagle_rag.tools.arithmetic import calculate


@pytest.fixture
def query(rag):
    def run(text, sql):
        rag.ingest_text(text, name="sheet.csv", source="sheet")
        return tables.query_tables(rag.library(Scope()), "sheet.csv", sql)

    return run


@pytest.mark.parametrize(
    ("cells", "total"),
    [
        (["1.234,5", "10", "2.000"], 3244.5),
        (["1,234.50", "(200)", "$1,000"], 2034.5),
        (["1 234,50 €", "-34,50 €", "n/a"], 1200),
        (["12 kg", "3.5kg", ""], 15.5),
        (["$1.2M", "$800K", "$5"], 2_000_005),
        (["1,23,456", "4", "10%"], 123470),
    ],
)
def test_numbers_count_as_people_type_them(query, cells, total):
    text = "Item;Amount\n" + "".join(
        f"thing {chr(97 + n)};{cell}\n" for n, cell in enumerate(cells)
    )
    assert query(text, "SELECT SUM(amount) FROM t1")["rows"] == [[total]]


def test_any_amounts_add_up_in_either_convention(query):
    rng = random.Random(0)
    for table in (str.maketrans("", ""), str.maketrans(",.", ".,")) * 3:
        cents = [rng.randint(-(10**8), 10**8) for _ in range(rng.randint(3, 40))]
        rows = (f"row {n};{f'{c / 100:,.2f}'.translate(table)}\n" for n, c in enumerate(cents))
        found = query("Item;Amount\n" + "".join(rows), "SELECT SUM(amount) FROM t1")
        assert found["rows"] == [[pytest.approx(sum(cents) / 100)]]


def test_dates_and_what_cannot_be_told(query):
    sql = "SELECT MIN(day), MAX(day) FROM t1"
    for days in (
        ["01/02/2024", "25/01/2024"],
        ["02/01/2024", "01/25/2024"],
        ["1 Feb 2024", "2024-01-25"],
    ):
        found = query("Name,Day,N\n" + "".join(f"x,{day},1\n" for day in days), sql)
        assert found["rows"] == [["2024-01-25", "2024-02-01"]]
    unclear = query("Name,Day,Weight\nx,01/02/2024,2 kg\ny,03/04/2024,500 g\n", "SELECT * FROM t1")
    assert (
        "its day or its month first" in unclear["notes"][0]
        and "units differ" in unclear["notes"][1]
    )
    assert unclear["columns"] == ["name", "day", "weight", "weight_unit"]


def test_rows_of_totals_are_not_added_twice(query):
    rows = [
        "North,Shell,10",
        "North,Total,25",
        "North total,,35",
        "South,Esso,5",
        "South,BP,7",
        ",,12",
        "Summe,,47",
    ]
    found = query("Region,Firm,Amount\n" + "\n".join(rows), "SELECT SUM(amount), COUNT(*) FROM t1")
    assert found["rows"] == [[47, 4]] and found["notes"][0].startswith("rows of totals left out: 3")


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ("Total,,600\nFrance,a,100\nSpain,b,200\nItaly,c,300", 600),
        ("Total Energies,,420\nTotal,,75\nShell,a,300\nBP,b,140", 935),
        ("Bolt,a,10\nNut,b,20\nPin,c,60\nAverage,,30\nMax,,60", 90),
        ("Bolt,a,10\nNut,b,20\nPin,c,70\n,Subtotal,100\n,VAT 19%,19\n,Total,119", 100),
    ],
)
def test_totals_wherever_they_stand(query, rows, total):
    assert query(f"Name,Note,Amount\n{rows}", "SELECT SUM(amount) FROM t1")["rows"] == [[total]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t1",
        "WITH a AS (SELECT 1) UPDATE t1 SET n = 0",
        "SELECT * FROM t1; DROP TABLE t1",
        "ATTACH 'other.db' AS t1",
        "VACUUM INTO 'other.db' -- t1",
        "PRAGMA table_info(t1)",
        "SELECT load_extension('x') FROM t1",
        "SELECT zeroblob(1000000000) FROM t1",
        'SELECT SUM("amount") FROM t1',
        "WITH r(i) AS (SELECT n FROM t1 UNION ALL SELECT i FROM r) SELECT SUM(i) FROM r",
    ],
)
def test_sql_cannot_write_attach_or_run_on(query, sql, monkeypatch, tmp_path):
    monkeypatch.setattr(sql_copy, "SECONDS", 0.3)
    with pytest.raises(BadRequest, match=r"query (failed|was stopped)"):
        query("Name,N\na,1\nb,2\n", sql)
    assert not (tmp_path / "other.db").exists()


@pytest.mark.parametrize(
    "expression", ["__import__('os')", "9**9**9", "1/0", "1,577 / 2", "(" * 400]
)
def test_only_arithmetic_is_calculated(expression):
    assert calculate(None, "(1577 - 1373) / 2 ^ 2") == {"result": 51}
    with pytest.raises(BadRequest):
        calculate(None, expression)


def test_a_format_does_not_round_away_what_was_typed(rag, inbox):
    with xlsxwriter.Workbook(inbox / "loans.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Loan", "Rate", "Fee"])
        for row, value in enumerate((0.025, 0.034, 0.004), 1):
            sheet.write(row, 0, f"Loan {row}")
            sheet.write(row, 1, value, book.add_format({"num_format": "0%"}))
            sheet.write(row, 2, value, book.add_format({"num_format": '"$"0.00'}))
    rag.ingest(inbox)
    found = tables.query_tables(rag.library(Scope()), "loans", "SELECT SUM(rate), SUM(fee) FROM t1")
    assert found["rows"] == [[6.3, 0.063]]


def test_a_table_that_was_queried_follows_its_document(rag, query):
    sql = "SELECT SUM(n) FROM t1"
    assert query("Name,N\na,1\nb,2\n", sql)["rows"] == [[3]]
    assert query("Name,N\na,5\nb,2\n", sql)["rows"] == [[7]]
    sheet = rag.documents.by_source("sheet").document_id
    assert "| a | 5 |" in rag.documents.markdown(sheet)

    rag.documents.update(sheet, readers=["group:hr"])
    insider, outsider = rag.view(groups=["hr"]), rag.view(groups=["sales"])
    assert tables.query_tables(insider.library(Scope()), sheet, sql)["rows"] == [[7]]
    with pytest.raises(NotFound):
        tables.query_tables(outsider.library(Scope()), sheet, sql)
    with pytest.raises(NotFound):
        outsider.documents.markdown(sheet)

    rag.delete(sheet)
    with pytest.raises(NotFound):
        tables.query_tables(rag.library(Scope()), sheet, sql)


def test_a_very_wide_table_is_queried(query):
    header = ",".join(f"Reading of the gauge at the quay number {n}" for n in range(900))
    rows = "".join(f"{','.join([str(n)] * 900)}\n" for n in (3, 4))
    sql = "SELECT SUM(reading_of_the_gauge_at_the_quay_number_899) FROM t1"
    assert query(f"{header}\n{rows}", sql)["rows"] == [[7]]
