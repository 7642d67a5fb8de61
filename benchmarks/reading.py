"""Measure the readers, in CPU seconds.

python benchmarks/reading.py pdf FOLDER     a folder of PDFs, beside PDFium's bare text
python benchmarks/reading.py large          time and memory of large files, at two sizes
"""

import datetime
import random
import resource
import sys
import tempfile
import textwrap
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import pypdfium2

from eagle_rag import parsing
from eagle_rag.config.parsing import Parsing

SETTINGS = Parsing()
WORDS = """the keeper of a northern light will climb to its lantern before dusk, trim all wicks,
polish the great lens and write in his book: 14 ships passed on Tuesday, 3 March; oil cost $27.50 a
barrel. Officially, supplies arrive monthly from Aberdeen (weather permitting) with letters, coffee,
flour, paraffin and illustrated newspapers for Margaret.""".split()  # noqa: SIM905


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def count_chunks(path):
    survey, resume, chunks = parsing.survey(path, path.name, SETTINGS), None, 0
    while True:
        reading = parsing.read(path, path.name, survey, SETTINGS, resume)
        chunks += len(reading.passages)
        if (resume := reading.resume) is None:
            return chunks


def peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)


def bare_text(path):
    with pypdfium2.PdfDocument(path) as document:
        for page in document:
            page.get_textpage().get_text_range()
            page.close()
        return len(document)


def pdf(folder):
    totals = Counter()
    for path in sorted(Path(folder).glob("*.pdf")):
        (chunks, ours), (pages, bare) = timed(count_chunks, path), timed(bare_text, path)
        totals.update(pages=pages, chunks=chunks, seconds=ours, pdfium_seconds=bare)
    print({name: round(value, 1) for name, value in totals.items()}, f"{peak_mb()} MB")


def typed(path, pages, font="Helvetica", points=10):
    from reportlab.pdfgen.canvas import Canvas

    canvas, chance = Canvas(str(path), pagesize=(612, 792)), random.Random(font)
    for _ in range(pages):
        canvas.setFont(font, points)
        width = int(480 / canvas.stringWidth(" ".join(WORDS)) * len(" ".join(WORDS)))
        lines = textwrap.wrap(" ".join(chance.choices(WORDS, k=400)), width)
        for number, line in enumerate(lines[: int(660 / points / 1.3)]):
            canvas.drawString(60, 730 - 1.3 * points * number, line)
        canvas.showPage()
    canvas.save()
    return path


def workbook(path, rows):
    import xlsxwriter

    options, chance = {"constant_memory": True, "default_date_format": "d/m/yy"}, random.Random(0)
    with xlsxwriter.Workbook(str(path), options) as book:
        sheet = book.add_worksheet()
        sheet.set_column(7, 7, None, book.add_format({"num_format": "0.0%"}))
        sheet.write_row(0, 0, ["Id", "Day", "Item", "Place", "Note", "Count", "Price", "Share"])
        for row in range(1, rows + 1):
            day = datetime.date(2030, 1, 1) + datetime.timedelta(row % 900)
            texts = [" ".join(chance.choices(WORDS, k=length)) for length in (2, 1, 6)]
            sheet.write_row(row, 0, [row, day, *texts, row % 97, row / 8, chance.random()])


def in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def cost(path):
    chunks, seconds = timed(count_chunks, path)
    return f"{seconds:.1f} s, {peak_mb()} MB, {chunks:,} chunks"


def large():
    with tempfile.TemporaryDirectory() as scratch:
        for unit, make, most in [("rows", workbook, 300_000), ("pages", typed, 5000)]:
            for size in (most // 10, most):
                in_a_new_process(make, path := Path(scratch, f"{size}"), size)
                print(f"{size:,} {unit}: {in_a_new_process(cost, path)}")


if __name__ == "__main__":
    commands = {"pdf": pdf, "large": large}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
