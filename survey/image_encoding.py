"""PNG encoding of study images, for storage and for the browser."""

import io

from PIL import Image, ImageFilter

BLUR_RADIUS_FRACTION = 1 / 24  # of the image width


def encode_png(image: Image.Image, compress_level: int) -> bytes:
    """Return `image` as a PNG at the zlib `compress_level`, without text or a color profile."""
    image = image.copy()
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=compress_level)
    return buffer.getvalue()


def encode_stimulus(stored_png: bytes, blurred: bool) -> bytes:
    """Re-encode `stored_png` for the browser, optionally `blurred`.

    The result is uncompressed, because the compressed size would reveal the sharper image.
    """
    image: Image.Image = Image.open(io.BytesIO(stored_png))
    if blurred:
        image = image.filter(ImageFilter.GaussianBlur(image.width * BLUR_RADIUS_FRACTION))
    return encode_png(image, compress_level=0)
