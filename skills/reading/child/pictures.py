"""A picture as a JPEG that models take: upright, and no larger than they can use."""

import io
from base64 import b64encode

import pi_heif
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from skills.reading.child import Refused

LONGEST_SIDE = 2000
"""Pixels. Anthropic refuses more in a request with many images."""
LARGEST = 2_000_000
"""Bytes of a picture that is left as it is."""
_TAKEN = ("PNG", "JPEG", "GIF", "WEBP")


def convert(content: bytes) -> str:
    """The JPEG in Base64, or nothing if the picture will do as it is."""
    pi_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None  # Phones take 200 megapixels, and the limit on memory holds anyway.
    try:
        picture = Image.open(io.BytesIO(content), formats=(*_TAKEN, "HEIF", "AVIF", "TIFF"))
    except UnidentifiedImageError:
        raise Refused("it is damaged") from None
    fits = picture.format in _TAKEN and max(picture.size) <= LONGEST_SIDE and len(content) <= LARGEST
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE), reducing_gap=1)
    picture.load()
    if fits and picture.getexif().get(ExifTags.Base.Orientation, 1) == 1:
        return ""
    upright = ImageOps.exif_transpose(picture).convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    on_white.convert("RGB").save(out := io.BytesIO(), "JPEG", quality=85)
    return b64encode(out.getvalue()).decode()
