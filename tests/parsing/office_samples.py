"""Office files that hold one of everything.

Those in files/ are these, saved by LibreOffice 7.4 in older and open formats:

    python -m tests.parsing.office_samples

sample.msg is a message that was put together stream by stream, and locked.* were saved
by LibreOffice with a password.
"""

import datetime
import gzip
import io
import subprocess
import tempfile
from pathlib import Path

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml

FILES = Path(__file__).with_name("files")
W = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
CHANGE = 'w:author="Ann" w:date="2030-01-01T00:00:00Z"'
TEXT_BOX = f"""<w:r {W} xmlns:v="urn:schemas-microsoft-com:vml"><w:pict>
<v:shape type="#_x0000_t202" style="position:absolute;width:150pt;height:40pt"><v:textbox>
<w:txbxContent><w:p><w:r><w:t>Mind the wet paint</w:t></w:r></w:p></w:txbxContent>
</v:textbox></v:shape></w:pict></w:r>"""


def letter(path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Lantern Guild circular"
    document.add_heading("Dues", 1)
    fee = document.add_paragraph("The fee is ")
    old = f"<w:del {W} w:id='1' {CHANGE}><w:r><w:delText>twelve groats</w:delText></w:r></w:del>"
    new = f"<w:ins {W} w:id='2' {CHANGE}><w:r><w:t>nine shillings</w:t></w:r></w:ins>"
    fee._p.extend([parse_xml(old), parse_xml(new)])
    fee.add_run(" a year.")
    remark = document.add_paragraph("Pay Zoë at the 灯笼 stall.")
    document.add_comment(remark.runs, "Ask the treasurer first", author="Ann")
    document.add_paragraph()._p.append(parse_xml(TEXT_BOX))
    table = document.add_table(0, 2)
    for row in [("Rank", "Wicks"), ("Novice", "4"), ("Master", "11")]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(str(path))
    return path


def deck(path, picture=None):
    """Four slides, of which the third has no title, and the picture if one is given."""
    slides = pptx.Presentation()
    for title in ("Wax", "Wicks", None, "Glass"):
        slide = slides.slides.add_slide(slides.slide_layouts[1 if title else 6])
        if title:
            slide.shapes.title.text = title
            slide.placeholders[1].text = f"All about {title.lower()}, café included"
            slide.notes_slide.notes_text_frame.text = f"Pause after {title.lower()}"
        else:
            slide.shapes.add_textbox(0, 0, 2_000_000, 400_000).text_frame.text = "Interval"
            if picture:
                slide.shapes.add_picture(io.BytesIO(picture), 0, 500_000, slides.slide_width)
    slides.save(str(path))
    return path


def ledger(path):
    with xlsxwriter.Workbook(str(path)) as book:
        sheet = book.add_worksheet("Candles")
        sheet.write(0, 0, "Stock at midwinter")
        sheet.write_row(2, 0, ["Kind", "Made", "Waste", "Postcode", "Count"])
        codes = ["dd/mm/yy", "0.0%", "00000", "General"]
        formats = [book.add_format({"num_format": code}) for code in codes]
        for row, kind in [(3, "Taper"), (5, "Pillar")]:
            sheet.write(row, 0, kind)
            for column, value in enumerate([datetime.date(2031, 3, 9), 0.155, 123, 40], 1):
                sheet.write(row, column, value, formats[column - 1])
        sheet.set_row(5, options={"hidden": True})  # as a filter leaves it
        sheet.write_comment("A4", "Recount these")
        sheet.insert_textbox("G2", "Keep away from the stove")
        hidden = book.add_worksheet("Wages")
        hidden.write(0, 0, "Confidential")
        hidden.hide()
    return path


def saved_as(format, folder):
    """Give the sample of a format: made now if it is Office's present one, else unpacked."""
    path = folder / f"sample.{format}"
    if make := {"docx": letter, "pptx": deck, "xlsx": ledger}.get(format):
        return make(path)
    path.write_bytes(gzip.decompress((FILES / f"{path.name}.gz").read_bytes()))
    return path


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for source, formats in {
            "docx": "doc odt rtf",
            "pptx": "ppt odp",
            "xlsx": "xls ods",
        }.items():
            made = saved_as(source, Path(scratch))
            for format in formats.split():
                command = [
                    "soffice",
                    "--headless",
                    "--convert-to",
                    format,
                    "--outdir",
                    scratch,
                    made,
                ]
                subprocess.run(command, check=True)
                data = made.with_suffix(f".{format}").read_bytes()
                (FILES / f"sample.{format}.gz").write_bytes(gzip.compress(data, mtime=0))
