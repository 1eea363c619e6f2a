"""Finding text on a screen, by its style too, and saying in which cell it starts."""

import bisect
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from .._output import matching
from .._output.matching import Pattern
from .._values import Match
from .cells import Cell, shows_only_background
from .lazy_grid import LazyGrid
from .styles import tagged

_FITS, _BLANK, _OTHER = "+", " ", "-"  # how a character compares with the style that is wanted
_STRETCH = re.compile(r"\+(?:[+ ]*\+)?")


def find(
    lines: Sequence[str],
    lazy: LazyGrid,
    cursor_row: int,
    patterns: Sequence[Pattern],
    style: Mapping[str, object],
) -> Match | None:
    """The earliest match. Of two at one place, the first listed wins."""
    lenient = tuple(map(_lenient, patterns))
    literal = all(isinstance(pattern, str) for pattern in patterns)
    readings = _readings(lines, lazy, padded_too=not literal)
    if cursor_row >= len(lines) > 0 and any(map(_may_hold_line_end, patterns)):
        ended = [*lines, *[""] * (cursor_row + 1 - len(lines))]  # the cursor has left the last line
        readings = itertools.chain(readings, _readings(ended, lazy, padded_too=False))
    for rows in readings:
        text = "".join(rows)
        if style and literal and not matching.find(lenient, text):
            continue  # without having read a cell
        spans = _stretches(rows, lazy, style, _reach(rows, patterns)) if style else [(0, len(text))]
        for start, end in spans:
            if found := matching.find(lenient, text[start:end]):
                at, pattern = start + len(found.before), patterns[found.index]
                matched = pattern if isinstance(pattern, str) else found.text
                row, column = _place(rows, lazy, at)
                return Match(found.index, matched, text[:at], found.groups, row=row, column=column)
    return None


def appearance(
    lines: Sequence[str], lazy: LazyGrid, cursor: tuple[int, int], ignore: Sequence[Pattern]
) -> object:
    """A value that changes when the text or a style does, apart from what `ignore` matches.

    The style of the cell under the cursor is left out, since programs make it blink.
    """
    cells: list[list[Cell | None]] = [list(row) for row in lazy.grid.rows]
    cells[cursor[0]][cursor[1]] = Cell(lazy.grid.rows[cursor[0]][cursor[1]].text)
    text, rows = "\n".join(lines), [line + "\n" for line in lines]
    rest = text
    for mask in (re.compile(re.escape(each)) if isinstance(each, str) else each for each in ignore):
        rest = mask.sub("", rest)
        for found in (each for each in mask.finditer(text) if each[0]):
            first, last = (_place(rows, lazy, offset) for offset in found.span())
            for row in range(first[0], last[0] + 1):
                # Blanks at the end of the row go too: there are fewer after a longer match.
                width = len(cells[row])
                start, end = first[1] * (row == first[0]), last[1] if row == last[0] else width
                blanks = _column(rows[row], lazy, row, len(rows[row]) - 1)
                for column in (*range(start, end), *range(blanks, width)):
                    cells[row][column] = None
    return rest, [line for row in cells if (line := tagged(filter(None, row)))]


def _may_hold_line_end(pattern: Pattern) -> bool:
    return not isinstance(pattern, str) or "\n" in pattern


def _lenient(pattern: Pattern) -> Pattern:
    """A literal's trailing spaces also match the end of a row, whose blanks are left out."""
    if not isinstance(pattern, str) or " \n" not in pattern + "\n":
        return pattern
    parts = (
        f"(?:{re.escape(line)}|{re.escape(line.rstrip(' '))}$)"
        if line.endswith(" ")
        else re.escape(line)
        for line in pattern.split("\n")
    )
    return re.compile("\n".join(parts), re.MULTILINE)


def _readings(lines: Sequence[str], lazy: LazyGrid, *, padded_too: bool) -> Iterator[list[str]]:
    """The rows with their line ends, in each way that a person may read them.

    First wrapped rows are joined. Then they are apart, since a full-screen program also wraps when
    it draws up to the edge. Then each row has a blank at its end, for a prompt such as `\\$ `.
    """
    for blank in ("", " ") if padded_too else ("",):
        rows = [line + blank + "\n" for line in lines[:-1]] + [lines[-1] + blank if lines else ""]
        if wrapped := [row for row in lazy.wrapped if row < len(lines) - 1]:
            joined = rows.copy()
            for row in wrapped:
                joined[row] = _whole_row(lazy, row)
            yield joined
        yield rows


def _whole_row(lazy: LazyGrid, row: int) -> str:
    return "".join(cell.text for cell in lazy.grid.rows[row][: lazy.grid.wraps[row]])


def _reach(rows: list[str], patterns: Sequence[Pattern]) -> range:
    """The rows in which a match can lie. Looking at the styles of the others would be wasted."""
    words = [each for each in patterns if isinstance(each, str) and each.split() == each.split(" ")]
    if len(words) < len(patterns):  # an expression, or blanks that can match the end of a row
        return range(len(rows))
    text, ends = "".join(rows), list(itertools.accumulate(map(len, rows)))
    first = min(text.find(word) for word in words if word in text)
    last = max(text.rfind(word) + len(word) - 1 for word in words if word in text)
    return range(bisect.bisect(ends, first), bisect.bisect(ends, last) + 1)


def _stretches(
    rows: list[str], lazy: LazyGrid, style: Mapping[str, object], reach: range
) -> Iterator[tuple[int, int]]:
    """The spans of text in `reach` with the style. A blank inside needs only the background."""

    def mark(cell: Cell) -> str:
        wrong = {name for name, value in style.items() if getattr(cell, name) != value}
        unseen = shows_only_background(cell) and wrong <= {"fg", "bold", "dim", "italic"}
        return (_FITS if not wrong else _BLANK if unseen else _OTHER) * len(cell.text)

    grid = lazy.rows(reach)
    marks = {cell: mark(cell) for cell in set(itertools.chain.from_iterable(grid))}
    marked = (
        "".join(map(marks.__getitem__, cells))[: len(text.removesuffix("\n"))].ljust(len(text))
        for text, cells in zip(rows[reach.start : reach.stop], grid, strict=True)
    )
    skipped = _OTHER * sum(map(len, rows[: reach.start]))
    return (found.span() for found in _STRETCH.finditer(skipped + "".join(marked)))


def _place(rows: list[str], lazy: LazyGrid, offset: int) -> tuple[int, int]:
    """The row and column of the character at `offset` in the joined `rows`."""
    starts = [0, *itertools.accumulate(map(len, rows[:-1]))]
    row = bisect.bisect(starts, offset) - 1
    return row, _column(rows[row] if rows else "", lazy, row, offset - starts[row])


def _column(text: str, lazy: LazyGrid, row: int, offset: int) -> int:
    if text[: offset + 1].isascii():
        return offset
    ends = list(itertools.accumulate(len(cell.text) for cell in lazy.grid.rows[row]))
    return bisect.bisect(ends, offset)
