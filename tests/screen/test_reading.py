import copy
import pickle
import re

import pytest
from hypothesis import given

from harness.screens import OUTPUT, emulator_after, screen_after
from zmxsession import InvalidArgument
from zmxsession._screen.cells import Cell
from zmxsession._screen.screen import Screen, appearance, take
from zmxsession._screen.serialization import from_plain, to_plain


def place(match):
    return match and (match.row, match.column)


def test_cells_have_their_text_and_style():
    screen = screen_after(
        "\x1b[1;31m中\x1b[0;2;3;4;7;9;48;2;1;2;3me\u0301\x1b[0m\x1b]8;;https://example.org\aL"
        "\x1b]8;;\a\x1b[8mp\x1b[0;44m\x1b[K"
    )
    assert [screen.cell(0, column) for column in range(6)] == [
        Cell("中", fg=1, bold=True),
        Cell("", fg=1, bold=True),
        Cell("e\u0301", None, (1, 2, 3), False, True, True, True, True, True),
        Cell("L", link="https://example.org"),
        Cell("p", hidden=True),
        Cell(" ", bg=4),
    ]
    assert screen.cell(-1, -1) == Cell()
    with pytest.raises(InvalidArgument, match="no cell"):
        screen.cell(5, 0)


def test_a_screen_outlives_its_emulator():
    emulator = emulator_after("\x1b]2;busy\a\x1b[?1049h\x1b[?25l\x1b[31mred")
    screen = take(emulator, exact=False)
    emulator.feed(b"\x1bcother")
    del emulator
    assert (screen.title, screen.alternate, screen.cursor_visible) == ("busy", True, False)
    assert (screen.styled, screen.exact) == ("<fg=1>red</>", False)


def test_screens_that_differ_in_colour_are_unequal():
    assert (
        screen_after("\x1b[31mab") != screen_after("ab") == Screen("ab", ("ab",), (0, 2), (5, 10))
    )
    assert len({screen_after("ab"), screen_after("ab")}) == 1


@given(OUTPUT)
def test_lines_cells_and_matches_agree(output):
    screen = screen_after(output)
    rows = ["".join(screen.cell(row, column).text for column in range(10)) for row in range(5)]
    assert "\n".join(row.rstrip(" ") for row in rows).rstrip("\n") == screen.text
    for letter in set(screen.text) - set(" \n"):
        cell = screen.cell(*place(screen.find(letter)))
        assert letter in cell.text
        assert place(screen.find(letter, fg=cell.fg, bg=cell.bg)) == place(screen.find(letter))


@given(OUTPUT)
def test_a_screen_travels(output):
    screen = screen_after(output)
    assert from_plain(to_plain(screen_after(output))) == screen
    assert pickle.loads(pickle.dumps(screen)) == copy.deepcopy(screen) == screen


@pytest.mark.parametrize("junk", [None, 1 << 40, [[99]], [("x", '"/><script>', *[None] * 9)]])
@pytest.mark.parametrize("field", [0, 1, 3, 4, 5, 6, 7, 9])
def test_data_that_is_no_screen_is_refused(field, junk):
    data = list(to_plain(screen_after("text")))
    data[field] = junk
    with pytest.raises(InvalidArgument):
        from_plain(data)


@pytest.mark.parametrize(
    ("output", "pattern", "found"),
    [
        ("中文😀 ok", "ok", (0, 7)),
        ("a \u0301中x", "x", (0, 4)),
        ("12345 wrapped", "wrapped", (0, 6)),
        ("123456789 two", "9 two", (0, 8)),
        ("123456789中文", "9中文", (0, 8)),
        ("123456789中文x", "x", (1, 4)),
        ("1234567890\r\nab", "0ab", None),
        ("1234567890ab", re.compile("^ab", re.MULTILINE), (1, 0)),
        ("1234567890ab", "0\nab", (0, 9)),
        ("a\r\n$ ", "$ ", (1, 0)),
        ("a\r\n$ ", re.compile(r"\$ $"), (1, 0)),
        ("a\r\ndone\r\n", "done\n", (1, 0)),
        ("a\r\n123456789 done\r\n\n", re.compile(r"9 \w+\n\n"), (1, 8)),
        ("a\r\ndone\r\n", re.compile(r"done\Z"), (1, 0)),
        ("a\r\ndone", "done\n", None),
        ("b a", ["a", "b"], (0, 0)),
        ("", "a", None),
    ],
)
def test_find_gives_the_first_cell(output, pattern, found):
    assert place(screen_after(output).find(pattern)) == found


def test_find_searches_only_text_in_the_style():
    screen = screen_after("Yes \x1b[7mYes no\x1b[0m\r\n\x1b[1;38;2;255;0;0mtwo\x1b[Cwords wrap")
    assert place(screen.find("Yes", inverse=True)) == (0, 4)
    assert screen_after("\x1b[7mYes\r\n").find("Yes\nNo", inverse=True) is None
    assert screen.find(re.compile(".+"), inverse=True).text == "Yes no"
    assert screen.find("Yes Yes", inverse=True) is screen.find("no", inverse=False) is None
    assert place(screen.find("two words wrap", bold=True, fg="#ff0000")) == (1, 0)


@pytest.mark.parametrize("style", [{"blod": True}, {"fg": "red"}, {"bg": 256}, {"bold": "yes"}])
def test_a_style_that_no_cell_can_have_is_refused(style):
    with pytest.raises(InvalidArgument):
        screen_after("a").find("a", **style)


def test_styled_text_is_readable():
    screen = screen_after(
        "a \x1b[1;31mb c\x1b[0m <bold>\r\n\x1b[7m x \x1b[0;48;2;0;0;255m \x1b[0m", (3, 20)
    )
    assert screen.styled == "a <bold fg=1>b c</> \\<bold>\n<inverse> x </><bg=#0000ff> </>"


def test_styled_text_does_not_depend_on_how_blanks_were_made():
    ways = ["\x1b[31ma  b   ", "\x1b[31ma\x1b[2Cb", "\x1b[31ma\x1b[32m  \x1b[31mb\x1b[K"]
    assert {screen_after(way).styled for way in ways} == {"<fg=1>a  b</>"}


def test_appearance_sees_colour_but_not_what_is_ignored_or_blinks():
    def look(output):
        return appearance(screen_after(output), [re.compile(r"\d+s|")])

    still = look("\x1b[44m\x1b[Kgo 9s\x1b[0m\r\n>")
    assert look("\x1b[44m\x1b[Kgo \x1b[1m10s\x1b[0m\r\n>\x1b[7m \b") == still
    assert look("") != still
    assert look("\x1b[44m\x1b[K\x1b[1mgo 9s\x1b[0m\r\n>") != still
    assert look("\x1b[44m\x1b[Kgo 9s\x1b[0m\r\n>\x1b[4;1H\x1b[41m\x1b[K\x1b[2;2H") != still
