"""Styles as callers give them, and as `Screen.styled` writes them."""

import functools
import itertools
import operator
import re
from collections.abc import Iterable, Mapping
from typing import TypedDict

from .._errors import InvalidArgument
from .cells import Cell, Color, runs, shows_only_background

NAMES = Cell._fields[1:]
_LOOKS_LIKE_A_TAG = re.compile(rf"<(?=/>|(?:{'|'.join(NAMES)})[ =>])")


class Style(TypedDict, total=False):
    """What cells must look like. A colour may also be written "#rrggbb"."""

    fg: Color | str
    bg: Color | str
    bold: bool
    dim: bool
    italic: bool
    underline: bool
    inverse: bool
    strike: bool
    link: str | None
    hidden: bool


def checked(style: Mapping[str, object]) -> dict[str, object]:
    """`style` with values as a `Cell` has them. One that no cell could have is refused."""
    result = dict(style)
    for name, value in style.items():
        if name not in NAMES:
            raise InvalidArgument(f"{name!r} is not a style: use {', '.join(NAMES)}")
        if name in ("fg", "bg"):
            result[name] = color(value)
        elif name == "link" and not isinstance(value, str | None):
            raise InvalidArgument("`link` is an address, or None")
        elif name != "link" and not isinstance(value, bool):
            raise InvalidArgument(f"`{name}` is True or False")
    return result


def color(value: object) -> Color:
    """The colour that a caller means."""
    if isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value):
        value = tuple(bytes.fromhex(value[1:]))
    match value:
        case None:
            return None
        case int() if _is_byte(value):
            return value
        case (int(red), int(green), int(blue)) if all(map(_is_byte, (red, green, blue))):
            return red, green, blue
    raise InvalidArgument(
        f'{value!r} is not a colour: use None, a palette number (1 is red), (r, g, b) or "#rrggbb"'
    )


def _is_byte(value: object) -> bool:
    return type(value) is int and 0 <= value <= 255


def tagged(row: Iterable[Cell]) -> str:
    """A row's text, with `<bold fg=1>tags</>` around what is styled.

    It does not depend on whether the program printed its blanks, erased them or skipped them.
    """
    pieces: list[tuple[str, str]] = []  # a style, and text
    blanks: list[tuple[str, str]] = []  # those since the last word, with only their background
    for _, cells in runs(row):
        text, (style, blank_style) = "".join([cell.text for cell in cells]), _describe(cells[0])
        words = text if blank_style is None else text.strip(" ")
        before, _, after = text.partition(words) if words else (text, "", "")
        blanks += [(blank_style or "", before)] * bool(before)
        if words:
            inside = pieces and pieces[-1][0] == style and all(b[0] == blank_style for b in blanks)
            pieces += [(style, spaces) for _, spaces in blanks] if inside else blanks
            pieces.append((style, words))
            blanks = [(blank_style or "", after)] * bool(after)
    line = ""
    for style, group in itertools.groupby(pieces + blanks, operator.itemgetter(0)):
        text = _LOOKS_LIKE_A_TAG.sub(r"\\<", "".join(text for _, text in group))
        line += f"<{style}>{text}</>" if style else text
    return line.rstrip(" ")


@functools.lru_cache(4096)
def _describe(cell: Cell) -> tuple[str, str | None]:
    """A cell's style; and that of a blank in this style, unless more than its background shows."""
    plain_blank = shows_only_background(cell._replace(text=" "))
    return _tag(cell), _tag(Cell(bg=cell.bg)) if plain_blank else None


def _tag(cell: Cell) -> str:
    flags, values = [], []
    for name, value in zip(NAMES, cell[1:], strict=True):
        if value is True:
            flags.append(name)
        elif value is not None and value is not False:
            values.append(
                f"{name}={'#' + bytes(value).hex() if isinstance(value, tuple) else value}"
            )
    return " ".join(flags + values)
