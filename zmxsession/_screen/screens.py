"""The screen, from the daemon's VT text."""

import re

from .._output import escapes
from .._values import Screen, Size

_CURSOR = re.compile(rb"\x1b\[(\d+);(\d+)H")
_ALTERNATE = (47, 1047, 1049)
_CLEARS = (b"\x1b[2J", b"\x1b[H\x1b[J", b"\x1b[H\x1b[0J", b"\x1bc")
_MOVES_UP = rb"\x1b(?:\[[0-9;]*[AFHdfu]|[8M])"
_PLACED = (
    rb"\x1b\[(\d*);?(\d*)H"
    rb"((?:[^\0-\x1f]|\x1b\[[ -?]*m|\x1bP[ -~]*\x1b\\)*)"  # text, and what does not move the cursor
    rb"\x1b\[6n\Z"
)


def parse(vt: bytes, size: Size, *, exact: bool, recent: bytes = b"") -> Screen:
    """Read a capture. Unless it is `exact`, it is a whole history, and the screen is its end.

    `recent` is the output that led up to the capture, as far as the caller has it.
    """
    rows = vt.rsplit(b"\n", size[0] + 1)[-size[0] - 1 :]
    cursor = (0, 0)
    if found := _CURSOR.search(rows[-1]):
        cursor = (int(found[1]) - 1, int(found[2]) - 1)
        rows[-1] = rows[-1][: found.start()]
    text = escapes.strip(b"\n".join(rows)).decode(errors="replace")
    lines = [line.rstrip(" \r") for line in text.split("\n")]
    if not exact and not any(map(escapes.modes_in(vt).get, _ALTERNATE)):
        lines = lines[max(0, len(lines) - _visible(lines, cursor, size[0], recent)) :]
    while lines and not lines[-1]:
        lines.pop()
    return Screen("\n".join(lines), tuple(lines), cursor, size)


def _visible(lines: list[str], cursor: tuple[int, int], rows: int, recent: bytes) -> int:
    """How many of history's last lines are on the screen.

    History omits trailing blank rows and marks no top edge. The cursor's row is known, so the
    task is to find the line that the cursor is on.
    """
    row, column = cursor
    most = min(len(lines), rows)
    cleared = max(
        (recent.rfind(clear) + len(clear) for clear in _CLEARS if clear in recent), default=0
    )
    since = recent[cleared:].removeprefix(b"\x1b[3J").removeprefix(b"\x1b[H")
    moved_up = re.search(_MOVES_UP, since) is not None
    on_last_line = row + 1
    if column == 0:
        tail = escapes.strip(since[-1024:])
        blank_rows = tail[len(tail.rstrip(b"\r\n")) :].count(b"\n")
        overwrites = tail.rstrip(b"\r")[-1:] not in (b"", b"\n")
        on_last_line -= 0 if overwrites else max(blank_rows, 1)
    if row == rows - 1 or (cleared and not moved_up):
        return max(on_last_line, 0)
    if column == 0:
        return max(on_last_line, 0) if len(lines) > rows and not moved_up else most
    # The cursor usually stands at the end of a line, or behind a prompt's blank.
    for count in (most, *range(row + 1, most)):
        if count > row and 0 <= column - width(lines[row - count]) <= 1:
            return count
    return most


def placed_cursor(output: bytes, size: Size) -> tuple[int, int] | None:
    """The cursor after `output`, if that ends with an absolute move, text and a query."""
    if re.search(rb"(?:\x1b\[\d{3,}[BC]){2}\x1b\[6n\Z", output):  # a way to ask for the size
        return size[0] - 1, size[1] - 1
    if not (found := re.search(_PLACED, output)):
        return None
    column = int(found[2] or 1) + width(escapes.strip(found[3]).decode(errors="replace"))
    if column > size[1] and found[3]:
        return None  # the text may have wrapped
    return min(max(int(found[1] or 1), 1), size[0]) - 1, min(max(column, 1), size[1]) - 1


def width(line: str) -> int:
    if line.isascii():
        return len(line)
    import unicodedata

    spacing = (each for each in line if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)


def appended(old: str, new: str) -> str | None:
    """What history gained, or None if it was rewritten. Full scrollback also loses its top."""
    if new.startswith(old):
        return new[len(old) :]
    kept = old[max(old.find(new[:4096]), 0) :]
    return new[len(kept) :] if len(kept) >= 4096 and new.startswith(kept) else None
