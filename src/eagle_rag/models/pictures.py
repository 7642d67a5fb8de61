"""Bring an image file into the form that models take."""

import base64
import io

from PIL import Image, ImageOps

from eagle_rag.errors import BadFile

_LONGEST_SIDE = 2048  # no model sees more, and as a JPEG it stays under providers' 5 MB
_MOST_PIXELS = 80_000_000


def picture(image: bytes) -> Image.Image:
    """Upright, in RGB, and on white where it is transparent."""
    try:
        opened = Image.open(io.BytesIO(image))
        if opened.width * opened.height > _MOST_PIXELS:
            raise Image.DecompressionBombError
        opened.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        upright = ImageOps.exif_transpose(opened).convert("RGBA")
    except Image.DecompressionBombError:
        message = f"The picture has over {_MOST_PIXELS:,} pixels. Send a smaller copy."
        raise BadFile("too_large", message) from None
    except (OSError, ValueError, SyntaxError):
        raise BadFile("damaged", "The picture cannot be read. Send a PNG or a JPEG.") from None
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def data_url(image: bytes) -> str:
    jpeg = io.BytesIO()
    picture(image).save(jpeg, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
