"""What a piece of input does to a terminal."""

from .keys import PASTE_END, PASTE_START


def cut(data: bytes, start: int, most: int) -> bytes:
    """The next piece of `data`, which does not end inside a paste marker."""
    end = start + most
    escape = data.rfind(b"\x1b", max(start + 1, end - len(PASTE_END) + 1), end)
    if escape >= 0 and data.startswith((PASTE_START, PASTE_END), escape):
        end = escape
    return data[start:end]


def paste_open(piece: bytes, was_open: bool) -> bool:
    start, end = piece.rfind(PASTE_START), piece.rfind(PASTE_END)
    return was_open if start == end else start > end


def ends_draft(data: bytes) -> bool:
    """Whether `data` submits or erases what was typed: Enter, Ctrl-C or Ctrl-U."""
    return any(key in data for key in b"\r\n\x03\x15")


def unfinished_line(data: bytes, typed: int, ends: bytes) -> int:
    """The length of the open line after `data`, where it was `typed` before."""
    last = max(map(data.rfind, ends))
    return len(data) - last - 1 if last >= 0 else typed + len(data)


def lines_fit(data: bytes, typed: int, ends: bytes, limit: int) -> bool:
    data = data.translate(bytes.maketrans(ends, b"\n" * len(ends)))
    start = -typed
    while len(data) - start > limit:
        start = data.rfind(b"\n", max(start, 0), max(start + limit + 1, 1)) + 1
        if start == 0:
            return False
    return True
