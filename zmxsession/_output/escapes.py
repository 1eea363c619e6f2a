"""Escape sequences in a stream that may be split anywhere."""

import re

OSC_LIMIT = 4 << 20
CURSOR_KEYS = 1
BRACKETED_PASTE = 2004

# As in a terminal, ESC, CAN and SUB end any sequence. So none holds a second ESC, and only the
# last ESC of a piece can start an unfinished one.
_BODY = rb"\[[ -?]*[@-~]?|\][^\a\x18\x1a\x1b]*\a?|[PX^_][^\x18\x1a\x1b]*|[ -/]*[0-~]?"
_COLOUR = rb"\[[0-;]*+m"  # most sequences are these, so they are tried first
_MOVE = rb"(?:\[(?:[0-9]{0,3}(?:;[0-9]{0,3})?[A-H`df]|u)|8)"
_LONGEST_MOVE = len("\x1b[999;999H")
LONE_CR = re.compile(rb"\r(?!\n)")
MOVE = re.compile(f"\x1b({_MOVE.decode()})")  # of the cursor
_SEQUENCE = re.compile(rb"\x1b(?:%s|%s)" % (_COLOUR, _BODY))
# Starting a match costs most, so each takes in some more colours, and captures the text between.
MORE_COLOURS = rb"([^\x1b]*+)(?:\x1b%s|)" % _COLOUR * 5
_NO_MOVE = re.compile(rb"\x1b(?:%s|(?!%s)(?:%s))%s" % (_COLOUR, _MOVE, _BODY, MORE_COLOURS))
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|\][^\a\x18\x1a]*|[PX^_][^\x18\x1a]*|[ -/]*)")
_WATCHED = re.compile(rb"\x1b(?:\[\?([0-9;]{1,64})([hl])|\[6n|c)")
_LONGEST_WATCHED = 68


def opening(sequence: bytes) -> bytes:
    """What must be kept of an unfinished sequence to know its kind, or a short one whole."""
    return sequence if len(sequence) < _LONGEST_MOVE else sequence[:2].ljust(_LONGEST_MOVE)


def strip(data: bytes) -> bytes:
    return _SEQUENCE.sub(b"", data) if b"\x1b" in data else data


def strip_all_but_moves(data: bytes) -> bytes:
    return b"".join(_NO_MOVE.split(data))


def unfinished(data: bytes) -> bytes:
    """The sequence that `data` ends in the middle of, if any."""
    at = data.rfind(b"\x1b")
    return data[at:] if at >= 0 and _UNFINISHED.fullmatch(data, at) else b""


class ModeScanner:
    """Follows the private modes that a program sets, and finds its cursor-position queries."""

    def __init__(self) -> None:
        self.modes: dict[int, bool] = {}
        self._carry = b""

    def feed(self, data: bytes) -> list[int]:
        """Take in output; return where in it each query ends."""
        data = self._carry + data
        queries: list[int] = []
        if b"\x1b" not in data:
            return queries
        for found in _WATCHED.finditer(data):
            if found[1]:
                for number in filter(None, found[1].split(b";")):
                    self.modes[int(number)] = found[2] == b"h"
            elif found[0] == b"\x1bc":
                self.modes = {CURSOR_KEYS: False, BRACKETED_PASTE: False}
            else:
                queries.append(found.end() - len(self._carry))
        self._carry = unfinished(data[-_LONGEST_WATCHED:])
        return queries


def modes_in(vt: bytes) -> dict[int, bool]:
    """The modes of a VT capture, which lists those that are not at their default first."""
    scanner = ModeScanner()
    scanner.feed(vt[:4096])
    return scanner.modes


class OscScanner:
    """Finds whole OSC sequences. One whose payload is over the limit comes as None."""

    def __init__(self, limit: int = OSC_LIMIT) -> None:
        self._limit = limit
        self._body: bytearray | None = None
        self._carry = b""

    def feed(self, data: bytes) -> list[tuple[int, str] | None]:
        data = self._carry + data
        self._carry = b"\x1b" if data.endswith(b"\x1b") else b""
        data = data.removesuffix(b"\x1b")
        ending = re.compile(rb"[\a\x18\x1a\x1b]")
        found: list[tuple[int, str] | None] = []
        at = 0
        while True:
            if self._body is None:
                at = data.find(b"\x1b]", at) + 2
                if at < 2:
                    return found
                self._body = bytearray()
            end = ending.search(data, at)
            stop = end.start() if end else len(data)
            self._body += data[at:stop]
            del self._body[self._limit + 16 :]
            if not end:
                return found
            code, _, payload = self._body.partition(b";")
            if data.startswith((b"\a", b"\x1b\\"), stop) and code.isdigit() and len(code) < 10:
                fits = len(payload) <= self._limit
                found.append((int(code), payload.decode(errors="replace")) if fits else None)
            self._body, at = None, stop
