"""Make small files for tests. Each maker returns the path that it wrote."""

import textwrap

from PIL import Image, ImageDraw, ImageFont


def pdf(path, pages, password=None):
    """A PDF with a text layer. In a page's text, a line that starts with `# ` is a heading."""
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(path), pagesize=(612, 792), encrypt=password, invariant=True)
    for text in pages:
        y = 730
        for paragraph in text.splitlines():
            heading = paragraph.startswith("# ")
            canvas.setFont(*(("Helvetica-Bold", 16) if heading else ("Helvetica", 11)))
            for line in textwrap.wrap(paragraph.removeprefix("# "), 88):
                canvas.drawString(60, y, line)
                y -= 20 if heading else 14
            y -= 8
        canvas.showPage()
    canvas.save()
    return path


def page_image(text, rotate=0, size=(1240, 1754), points=30):
    """A picture of a typed page, turned anticlockwise by `rotate` degrees."""
    image = Image.new("L", size, 255)
    width = int((size[0] - 200) / points * 1.9)
    wrapped = "\n".join(textwrap.fill(line, width) for line in text.splitlines())
    font = ImageFont.load_default(points)
    ImageDraw.Draw(image).multiline_text((100, 120), wrapped, 0, font, spacing=points // 2)
    return image.rotate(rotate, expand=True, fillcolor=255)


def scan(path, pages, rotate=0):
    """A PDF whose pages are pictures of text, turned anticlockwise by `rotate` degrees."""
    from reportlab.lib.utils import ImageReader
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(str(path), invariant=True)
    for text in pages:
        image = page_image(text, rotate)
        size = (image.width * 0.48, image.height * 0.48)
        canvas.setPageSize(size)
        canvas.drawImage(ImageReader(image), 0, 0, *size)
        canvas.showPage()
    canvas.save()
    return path


def docx(path, *blocks):
    """A Word file. A block is a paragraph, a heading (`# ` or `## `), or a list of rows."""
    from docx import Document

    document = Document()
    for block in blocks:
        if not isinstance(block, str):
            table = document.add_table(0, len(block[0]))
            for row in block:
                for cell, text in zip(table.add_row().cells, row, strict=True):
                    cell.text = text
        elif block.startswith("#"):
            marks, _, title = block.partition(" ")
            document.add_heading(title, len(marks))
        else:
            document.add_paragraph(block)
    document.save(str(path))
    return path
