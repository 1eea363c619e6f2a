import io
import re
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from PIL import Image

from harness.screens import OUTPUT, screen_after
from zmxsession._screen import boxes, png
from zmxsession._screen.emulator import BACKGROUND, FOREGROUND

SVG = "{http://www.w3.org/2000/svg}"


def pixels(screen, column, cells=1):
    """The pixels of some cells in the first row."""
    image = Image.open(io.BytesIO(screen.png()))
    return image.crop((10 + column * 10, 10, 10 + (column + cells) * 10, 30))


def colours(image):
    return {colour: count for count, colour in image.getcolors()}


@pytest.fixture
def no_fonts(monkeypatch):
    monkeypatch.setattr(png, "_font_files", list)
    monkeypatch.setattr(png, "_glyph", png._glyph.__wrapped__)


def test_the_programs_text_stays_text_in_an_svg():
    markup = '</text><script>&"x"'
    link = "\x1b]8;;https://example.org\a"
    svg = screen_after(f"\x1b]2;{markup}\a{link}{markup}\r\n\uffff\x1b[8msecret", (2, 30)).svg()
    root = ElementTree.fromstring(svg)
    assert {each.tag.removeprefix(SVG) for each in root.iter()} == {"svg", "title", "rect", "text"}
    assert root.findtext(f"{SVG}text") == root.findtext(f"{SVG}title") == markup
    assert "example.org" not in svg and "secret" not in svg


def test_an_svg_keeps_the_grid():
    root = ElementTree.fromstring(screen_after("中😀│ab").svg())
    places = [(each.text, each.get("x")) for each in root.iter(f"{SVG}text")]
    assert places == [("中", "20"), ("😀", "40"), ("ab", "60 70")]


@settings(max_examples=25)
@given(OUTPUT)
def test_both_pictures_have_the_screens_size(output):
    screen = screen_after(output)
    assert ElementTree.fromstring(screen.svg()).get("viewBox") == "0 0 120 120"
    assert Image.open(io.BytesIO(screen.png())).size == (120, 120)


def test_a_png_shows_colours_inverse_and_the_cursor():
    output = "\x1b]4;1;#ff0000\a中\x1b[41m \x1b[0;7;38;2;0;0;255m \x1b[0m "
    shown = [colours(pixels(screen_after(output), column)) for column in range(2, 6)]
    assert shown == [{each: 200} for each in [(255, 0, 0), (0, 0, 255), BACKGROUND, FOREGROUND]]
    assert colours(pixels(screen_after(output + "\x1b[?25l"), 5)) == {BACKGROUND: 200}


def test_each_style_looks_different():
    screens = [screen_after(f"\x1b[{code}mx") for code in (0, 1, 2, 3, 4, 7, 8, 9)]
    assert len({each.png() for each in screens}) == len({each.svg() for each in screens}) == 8


def test_without_fonts_letters_differ_and_boxes_join(no_fonts):
    screen = screen_after("abé ───")
    assert len({pixels(screen, column).tobytes() for column in range(4)}) == 4
    assert pixels(screen, 2) == pixels(screen_after("e"), 0)
    assert colours(pixels(screen, 4, 3).crop((0, 9, 30, 10))) == {FOREGROUND: 30}


def test_every_box_character_has_ink_inside_its_cell():
    for character in re.findall(f"[{boxes.CHARACTERS}]", "".join(map(chr, range(0x3000)))):
        shapes = boxes.shapes(character)
        assert shapes or character == "\u2800"
        assert all(0 <= a < c <= 10 and 0 <= b < d <= 20 for a, b, c, d, _ in shapes)


def test_png_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.delattr("zmxsession._screen.png")
    monkeypatch.delitem(sys.modules, png.__name__)
    monkeypatch.setitem(sys.modules, "PIL", None)
    with pytest.raises(ImportError, match=r"zmxsession\[images\]"):
        screen_after("a").png()
