"""Input as bytes, and what a piece of it does to a terminal."""

from .._errors import InputRefused
from .keys import PASTE_END, PASTE_START

DRAFT_ENDS = b"\r\n\x03\x15"  # Enter, Ctrl-C and Ctrl-U submit or erase what was typed


def encode(text: str | bytes) -> bytes:
    if not isinstance(text, str):
        return bytes(memoryview(text))
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        pass  # its traceback would show the text
    raise InputRefused("the text holds a lone surrogate, which UTF-8 cannot carry: remove it")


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
    return any(key in data for key in DRAFT_ENDS)


def last_line(piece: bytes, typed: int) -> int:
    """How many bytes of text follow the last line end, where `typed` did before `piece`."""
    if piece[-1] in DRAFT_ENDS:
        return 0
    return unfinished_line(
        piece.replace(PASTE_START, b"").replace(PASTE_END, b""), typed, DRAFT_ENDS
    )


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
