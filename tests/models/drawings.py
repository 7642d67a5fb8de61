import io

from PIL import Image, ImageDraw


def drawing(colour, shape="rectangle"):
    """A PNG of one shape on a transparent ground."""
    image, file = Image.new("RGBA", (300, 300)), io.BytesIO()
    getattr(ImageDraw.Draw(image), shape)((50, 50, 250, 250), fill=colour)
    image.save(file, "PNG")
    return file.getvalue()
