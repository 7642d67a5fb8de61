import io
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

from eagle_rag import parsing
from eagle_rag.config.parsing import Parsing
from eagle_rag.errors import BadFile, NotFound
from tests import samples
from tests.extras import needs_program
from tests.parsing.office_samples import FILES
from tests.parsing.reading import read, read_text
from tests.parsing.test_mail import message
from tests.parsing.test_pdf import PROSE, SEQUEL, drawn, ink_box, write

NOTICE = "The ferry will not sail on Monday, because the landing stage is being repaired after the storm."  # noqa: E501


@pytest.mark.parametrize("turn", [0, 90, 180, 270, 3])
def test_a_scan_is_read_and_boxed_whichever_way_up(tmp_path, turn):
    path = samples.scan(tmp_path / "a.pdf", [NOTICE], rotate=turn)
    (passage,) = read(path, ocr=True).passages
    assert (passage.text, passage.page) == (NOTICE, 1)
    assert np.allclose(passage.boxes, [ink_box(path)], atol=0.025)


def test_print_in_any_colours_is_read(tmp_path):
    """The first layers have fixed ranges, which no pair of colours may overrun."""
    dice, font = random.Random(0), ImageFont.truetype("DejaVuSans.ttf", 28)
    pairs = [("white", "black"), ("yellow", "blue"), ("#999", "#ccc"), ("red", "lime")]
    for ink, paper in pairs:
        picture, place = (
            Image.new("RGB", (1600, 900), paper),
            (dice.randrange(150), dice.randrange(850)),
        )
        ImageDraw.Draw(picture).text(place, NOTICE, ink, font)
        picture.save(tmp_path / "a.png")
        assert NOTICE in read(tmp_path / "a.png", ocr=True).text, (ink, paper)


def test_chinese():
    assert "渡轮周一停航" in read(FILES / "chinese.png", ocr=True).text


def written(path, lines, turn=0):
    picture = Image.new("L", (1000, 80 + 60 * len(lines)), 255)
    font = ImageFont.truetype("DejaVuSans.ttf", 30)
    for number, line in enumerate(lines):
        ImageDraw.Draw(picture).text((50, 40 + 60 * number), line, 0, font)
    picture.rotate(turn, expand=True).save(path)
    return path


@needs_program("tesseract")
@pytest.mark.parametrize(
    ("lines", "turn"),
    [
        (["Паром не ходит по понедельникам", "Paid in full on Monday", "Сумма 450 руб."], 0),
        (["Паром не ходит по понедельникам", "Билеты продают на пристани"], 270),
        (["Το πλοίο δεν ταξιδεύει τη Δευτέρα", "Паром не ходит зимой"], 0),
        (["لا تبحر العبارة يوم الاثنين"], 0),
    ],
)
def test_other_scripts(tmp_path, lines, turn):
    found = read(written(tmp_path / "a.png", lines, turn), ocr=True)
    assert found.text.split() == " ".join(lines).split()


@needs_program("tesseract")
def test_korean():
    assert "시장에서 생선을 팝니다" in read(FILES / "korean.png", ocr=True).text


@needs_program("tesseract")
def test_a_line_in_an_unknown_script_is_not_passed_off_as_read(tmp_path):
    path = written(tmp_path / "a.png", ["Paid in full on Monday", "המעבורת לא מפליגה ביום שני"])
    with pytest.raises(parsing.PartlyRead, match="1 of its lines") as raised:
        read(path, ocr=True)
    assert [passage.text for passage in raised.value.passages] == ["Paid in full on Monday"]
    found = read_text(tmp_path, "a.eml", message("rota", path).as_bytes())
    assert [problem.part for problem in found.problems] == ["a.png"] and "Paid in" in found.text


def test_the_dashed_lines_of_a_chart_are_no_unread_writing(tmp_path):
    picture = Image.open(written(tmp_path / "a.png", ["Ships in each month", "", "", ""]))
    pen = ImageDraw.Draw(picture)
    for x in range(60, 400, 12):
        pen.line((x, 200, x + 7, 200), 0, 3)
        pen.line((x + 3, 209, x + 7, 209), 0, 3)
    pen.ellipse((390, 192, 414, 216), None, 0, 2)
    picture.save(tmp_path / "a.png")
    assert "Ships in each month" in read(tmp_path / "a.png", ocr=True).text


def test_without_tesseract_its_scripts_are_reported(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(BadFile, match="Tesseract"):
        read(FILES / "korean.png", ocr=True)


@pytest.mark.parametrize("turn", [0, 90, 270])
@pytest.mark.parametrize("name", ["a.pdf", "a.png"])
def test_a_sideways_scan_is_shown_upright(tmp_path, name, turn):
    samples.scan(tmp_path / "a.pdf", [NOTICE], rotate=turn)
    samples.page_image(NOTICE, turn).save(tmp_path / "a.png")
    left, top, right, bottom = ink_box(tmp_path / name)
    assert left < 0.1 and right > 0.6 and top < bottom < 0.2


def test_typed_text_is_not_repeated(tmp_path):
    from reportlab.lib.utils import ImageReader

    def draw(canvas):
        write(canvas, "Harbour Board, notice 12", y=760)
        canvas.drawImage(
            ImageReader(samples.page_image(NOTICE, size=(1240, 400))), 0, 400, 600, 200
        )

    found = read(drawn(tmp_path / "a.pdf", draw), ocr=True)
    assert [passage.text for passage in found.passages] == ["Harbour Board, notice 12", NOTICE]


def test_scanned_columns_and_tables_keep_their_order(tmp_path):
    def draw(canvas):
        write(canvas, PROSE, 50, 700, 50)
        write(canvas, SEQUEL, 320, 700, 50)
        for n, row in enumerate([("Boat", "Seats"), ("Heron", "12"), ("Petrel", "40")]):
            canvas.drawString(50, 560 - 16 * n, row[0])
            canvas.drawString(240, 560 - 16 * n, row[1])

    path, settings = drawn(tmp_path / "a.pdf", draw), Parsing()
    text = "\n".join(p.text for p in parsing.ocr(path, read(path).survey, 1, settings))
    assert text.index("ships in his book") < text.index("By morning")
    assert "| Boat | Seats |\n|---|---|\n| Heron | 12 |" in text


def test_each_frame_of_a_tiff_is_a_page(tmp_path):
    first, second = (samples.page_image(text, size=(700, 300)) for text in ("Heron", "Petrel"))
    deep = Image.fromarray(np.asarray(second).astype(np.uint16) * 200 + 9000)
    first.convert("1").save(tmp_path / "a.tif", save_all=True, append_images=[deep])
    found = read(tmp_path / "a.tif", ocr=True)
    assert [(p.page, p.text) for p in found.passages] == [(1, "Heron"), (2, "Petrel")]


def test_text_on_a_clear_background_and_far_down_a_long_picture(tmp_path):
    picture = Image.new("RGBA", (500, 4000))
    picture.paste(
        "black", (0, 3600), ImageOps.invert(samples.page_image("Petrel", size=(500, 300)))
    )
    picture.save(tmp_path / "a.png")
    (passage,) = read(tmp_path / "a.png", ocr=True).passages
    assert passage.text == "Petrel" and 0.92 < passage.boxes[0][1] < 0.94


@pytest.mark.parametrize("format", ["jpeg", "webp", "png"])
def test_a_photo_is_shown_as_the_camera_was_held(tmp_path, format):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 72.0, 0x011B: 72.0, 0x0128: 2})  # turned, 72 to the inch
    Image.new("RGB", (400, 200), "teal").save(path := tmp_path / "a", format, exif=exif)
    found = read(path)
    assert (found.survey.media_type, found.scans) == (f"image/{format}", [1])
    assert Image.open(io.BytesIO(parsing.render(path, found.survey, 1, Parsing(), 100))).size == (
        100,
        200,
    )


def test_rendering_is_bounded(tmp_path):
    path = drawn(tmp_path / "a.pdf", lambda canvas: canvas.setPageSize((100, 14_000)))
    survey = read(path).survey
    image = Image.open(io.BytesIO(parsing.render(path, survey, 1, Parsing())))
    assert image.width * image.height < 17e6
    with pytest.raises(NotFound):
        parsing.render(path, survey, 2, Parsing())


def test_a_tight_table_in_fine_print_is_read(tmp_path):
    dice, image = random.Random(1), Image.new("L", (1654, 2339), 255)
    draw, body, fine = ImageDraw.Draw(image), *map(ImageFont.load_default, (32, 19))
    for line in range(30):
        text = "The pilots board each ship at the outer buoy, and stay until it has been made fast."
        draw.text((200, 600 + 48 * line), text, 0, body)
    figures = [[f"{dice.uniform(10, 99):.2f}" for _ in range(7)] for _ in range(6)]
    for row, cells in enumerate(figures):
        for column, cell in enumerate(cells):
            draw.text((300 + 130 * column, 250 + 20 * row), cell, 0, fine)
    image.save(path := tmp_path / "scan.png")

    text = read(path, ocr=True).text

    assert sum(cell in text for cells in figures for cell in cells) >= 40
