"""Operating-system commands (`ESC ] code ; payload BEL`) in a stream that may be split anywhere."""

import re
from typing import NamedTuple

LIMIT = 4 << 20
_LONGEST_CODE = 9
#: No command that is within the limit begins further back than this from any place inside it.
REACH = LIMIT + _LONGEST_CODE + 8  # 8 covers its opening, semicolon and terminator

_ENDING = re.compile(rb"[\a\x18\x1a\x1b]")  # as in a terminal, ESC, CAN and SUB cut one short


class Command(NamedTuple):
    end: int  # the index behind its terminator, in the piece that completed it
    code: int
    payload: str | None  # None if it is over the limit, or its beginning is lost


class OscScanner:
    def __init__(self, limit: int = LIMIT) -> None:
        self._limit = limit
        self._body: bytearray | None = None
        self._length = 0  # a copy of this scanner shares the body, and may have added to it
        self._headless = False
        self._carry = b""

    @property
    def is_inside(self) -> bool:
        """Whether the stream so far is known to end inside a command."""
        return self._body is not None and not self._headless

    def resume(self, earlier: bytes, *, cut_short: bool) -> None:
        """Start behind `earlier`, which with `cut_short` follows output that is lost."""
        last_escape = earlier.rfind(b"\x1b", 0, len(earlier) - 1)
        if last_escape < 0 and cut_short and earlier:
            self._body, self._length, self._headless = bytearray(), 0, True
        self.feed(earlier[max(last_escape, 0) :])

    def feed(self, data: bytes) -> list[Command]:
        carried, data = len(self._carry), self._carry + data
        self._carry = b"\x1b" if data.endswith(b"\x1b") else b""
        data = data.removesuffix(b"\x1b")
        found: list[Command] = []
        at = 0
        while True:
            if self._body is None:
                at = data.find(b"\x1b]", at) + 2
                if at < 2:
                    return found
                self._body, self._length, self._headless = bytearray(), 0, False
            ending = _ENDING.search(data, at)
            stop = ending.start() if ending else len(data)
            self._body[self._length :] = data[at:stop]
            del self._body[self._limit + _LONGEST_CODE + 2 :]
            self._length = len(self._body)
            if not ending:
                return found
            if data.startswith((b"\a", b"\x1b\\"), stop):
                end = stop + (1 if ending[0] == b"\a" else 2) - carried
                code, _, payload = self._body.partition(b";")
                if self._headless:
                    found.append(Command(end, 0, None))
                elif code.isdigit() and len(code) <= _LONGEST_CODE:
                    text = payload.decode(errors="replace") if len(payload) <= self._limit else None
                    found.append(Command(end, int(code), text))
            self._body, at = None, stop
