"""A drawing as PNG, through Pillow.

Each character comes from the first of the machine's fonts that has it, and is drawn only once.
Pillow's own font is the last, so a machine without fonts still gets readable Latin text.
"""

import contextlib
import functools
import io
import os
import threading
import unicodedata
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from .._errors import InvalidArgument
from .boxes import HEIGHT, WIDTH
from .drawing import BASELINE, FONT_SIZE, Drawing

FONT_FOLDERS = (
    "/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts",
    "/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts",
)  # fmt: skip
_PREFERRED = ("dejavusansmono.", "menlo", "mono-regular", "dejavusans.", "sanscjk-regular", "sans")
_SIZES = (FONT_SIZE, 109, 96)  # the colour emoji of Noto and of Apple come in fixed sizes only
_IN_NO_FONT = "\U0010fffd"
_SLANT = 0.2  # of italics: pixels to the right for each pixel up
_MOST_PIXELS = 100_000_000  # 400 MB, or half a million cells

_lock = threading.Lock()  # guards the fonts, which FreeType does not share between threads


def write(drawing: Drawing) -> bytes:
    if drawing.width * drawing.height > _MOST_PIXELS:
        raise InvalidArgument("this screen is too large for a PNG: use svg()")
    image = Image.new("RGB", (drawing.width, drawing.height), drawing.background)
    for x, y, width, height, color in drawing.rectangles:
        image.paste(color, (x, y, x + width, y + height))
    pen = ImageDraw.Draw(image)
    for x, y, text, cells, color, bold, italic in drawing.texts:
        characters, width = (list(text), 1) if text.isascii() else ([text], cells)
        for column, character in enumerate(characters):
            if character != " ":
                glyph = _glyph(character, width, bold, italic)
                corner = (x + (column - 1) * WIDTH, y)
                if glyph.mode == "RGBA":
                    image.paste(glyph, corner, glyph)
                else:
                    pen.bitmap(corner, glyph, color)
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=1)
    return file.getvalue()


@functools.lru_cache(8192)
def _glyph(character: str, cells: int, bold: bool, italic: bool) -> Image.Image:
    """A mask, or an emoji's picture, with a spare cell on each side for what leans out."""
    character = unicodedata.normalize("NFC", character)
    size, width = ((cells + 2) * WIDTH, HEIGHT), cells * WIDTH
    with _lock:
        font = _font_for(character[0], emoji_first=cells == 2)
        if font is None:  # Pillow's own font has little but ASCII, so accents are dropped
            font, character = _own_font(), unicodedata.normalize("NFKD", character)[0]
        if font.size != FONT_SIZE:
            return _emoji(character, font, size, width)
        # A font that is not monospaced has letters wider than a cell, which are squeezed.
        stretch = max(font.getlength(character) / width, 1)
        glyph = Image.new("L", (round(size[0] * stretch), HEIGHT))
        for shift in range(1 + bold):
            place = (glyph.width // 2 + shift, BASELINE)
            ImageDraw.Draw(glyph).text(place, character, 255, font, "ms")
    glyph = glyph.resize(size)
    if italic:
        slant = (1, _SLANT, -_SLANT * HEIGHT / 2, 0, 1, 0)
        glyph = glyph.transform(size, Image.Transform.AFFINE, slant, Image.Resampling.BILINEAR)
    return glyph


def _emoji(
    character: str, font: ImageFont.FreeTypeFont, size: tuple[int, int], width: int
) -> Image.Image:
    side = round(font.size * 1.25)
    large = Image.new("RGBA", (side, side))
    middle = (side / 2, side / 2)
    ImageDraw.Draw(large).text(middle, character, font=font, anchor="mm", embedded_color=True)
    glyph = Image.new("RGBA", size)
    glyph.paste(large.resize((width, width)), (WIDTH, (HEIGHT - width) // 2))
    return glyph


def _font_for(character: str, *, emoji_first: bool) -> ImageFont.FreeTypeFont | None:
    files = _font_files()
    for file in sorted(files, key=lambda file: ("emoji" in file.lower()) != emoji_first):
        if (font := _open(file)) and _shape(font, character) != _shape(font, _IN_NO_FONT):
            return font
    return None


@functools.cache
def _own_font() -> ImageFont.FreeTypeFont:
    font = ImageFont.load_default(FONT_SIZE)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


def _shape(font: ImageFont.FreeTypeFont, character: str) -> object:
    """What a font draws. Pillow tells of a missing character only by drawing the stand-in."""
    with contextlib.suppress(OSError):
        return font.getbbox(character), bytes(font.getmask(character))
    return None


@functools.cache
def _font_files() -> list[str]:
    def rank(file: str) -> tuple[object, ...]:
        name = os.path.basename(file).lower()
        return *(word not in name for word in _PREFERRED), len(name), name

    folders = (Path(os.path.expanduser(folder)) for folder in FONT_FOLDERS)
    files = (str(file) for folder in folders for file in folder.rglob("*.[ot]t[fc]"))
    return sorted(files, key=rank)


@functools.lru_cache(64)
def _open(file: str) -> ImageFont.FreeTypeFont | None:
    for size in _SIZES:
        with contextlib.suppress(OSError):
            return ImageFont.FreeTypeFont(file, size)
    return None
