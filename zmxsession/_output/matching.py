"""Patterns, and the plain text that `expect` searches."""

import codecs
import re
from collections.abc import Sequence

import attrs

from .._errors import InvalidArgument
from .._values import Match
from . import escapes
from .ring import LIMIT, Ring

Pattern = str | re.Pattern[str]
Patterns = Pattern | Sequence[Pattern]

SPAN = 64 << 10  # how far back into searched text a regular expression may reach
_FIRST_STEP = 2 << 10
_LAST_STEP = 512 << 10


def as_tuple(patterns: Patterns) -> tuple[Pattern, ...]:
    several = tuple(patterns) if isinstance(patterns, list | tuple) else (patterns,)
    for pattern in several:
        if not isinstance(getattr(pattern, "pattern", pattern), str):
            raise InvalidArgument("a pattern is a str, or a regular expression compiled from one")
    if not several:
        raise InvalidArgument("give at least one pattern")
    return several


def describe(patterns: tuple[Pattern, ...]) -> str:
    return " or ".join(map(repr, patterns))


def find(patterns: tuple[Pattern, ...], text: str, start: int = 0) -> Match | None:
    """The earliest match from `start` on. Of two at one place, the first listed wins."""
    best = None
    for index, pattern in enumerate(patterns):
        if isinstance(pattern, str):
            at = text.find(pattern, start)
            if at >= 0 and (best is None or at < len(best.before)):
                best = Match(index, pattern, text[:at])
        elif (found := pattern.search(text, start)) and (
            best is None or found.start() < len(best.before)
        ):
            best = Match(index, found[0], text[: found.start()], found.groups())
    return best


def find_on_screen(patterns: tuple[Pattern, ...], lines: Sequence[str]) -> Match | None:
    """As `find`, where the blank cells that a capture leaves out can match trailing spaces."""
    lenient = tuple(_lenient(each) if isinstance(each, str) else each for each in patterns)
    match = find(lenient, "\n".join(lines))
    if match and isinstance(literal := patterns[match.index], str):
        return attrs.evolve(match, text=literal)
    return match or find(patterns, "\n".join(line + " " for line in lines))


def _lenient(literal: str) -> Pattern:
    lines = [(line.rstrip(" "), line) for line in literal.split("\n")]
    if all(text == line for text, line in lines):
        return literal
    parts = (f"(?:{re.escape(line)}|{re.escape(text)}$)" for text, line in lines)
    return re.compile("\n".join(parts), re.MULTILINE)


class Search:
    """How far one wait for some patterns has got, so that it never starts over."""

    def __init__(self, patterns: tuple[Pattern, ...]) -> None:
        self.patterns = patterns
        self.reach = max(4 * len(p) if isinstance(p, str) else SPAN for p in patterns)
        self.searched = -1
        self.step = _FIRST_STEP


class Transcript:
    """Terminal output from `offset` on, as text without escapes, consumed match by match."""

    def __init__(self, offset: int = 0, limit: int = LIMIT) -> None:
        self.offset = offset
        self.spaces = False  # whether a move to the right reads as spaces
        self._text = Ring(limit)  # valid UTF-8
        self._consumed = 0
        self._gap = -1  # where in the text output was last lost
        self._escape = b""  # the opening of an unfinished sequence
        self._held = b""  # half a character, or a CR that may belong to a line end
        self._line_start = True

    @property
    def dropped(self) -> bool:
        """Whether output that was never consumed is missing."""
        return self._consumed < self._text.start or self._consumed <= self._gap

    def feed(self, data: bytes) -> None:
        whole = self._escape + data
        plain = self._held + escapes.strip(
            escapes.forward_as_spaces(whole) if self.spaces else whole
        )
        text, used = codecs.utf_8_decode(plain, "replace", False)
        held = plain[used:]
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if "\r" in text:
            text = re.sub("\r\r+", "\r", text).replace("\r\n", "\n").replace("\n\r", "\n")
            text = text.removeprefix("\r") if self._line_start else text
            if text.endswith("\r"):
                text, held = text[:-1], b"\r" + held
        line_start = text.endswith("\n") if text else self._line_start
        escape, offset = escapes.opening(escapes.unfinished(whole)), self.offset + len(data)
        # Nothing changes until here, so that Ctrl-C cannot leave a piece half taken.
        self._text.append(text.encode())
        self._escape, self._held, self._line_start, self.offset = escape, held, line_start, offset

    def skip_to(self, offset: int) -> None:
        """Note that the output before `offset` is lost."""
        self._escape, self._held, self._gap, self.offset = b"", b"", self._text.end, offset

    def consume(self, search: Search) -> Match | None:
        """Search what `search` has not seen; on a match, consume the text up to its end."""
        first = self._align(max(self._consumed, self._text.start))
        while search.searched < self._text.end:
            seen = max(search.searched, first)
            start = self._align(max(first, seen - search.reach))
            end = self._align(min(seen + search.step, self._text.end))
            text = self._text.read(start, end).decode()
            # A window that starts midway lends its first character as context, for `^` and `\b`.
            match = find(search.patterns, text, int(start > first))
            may_grow = end < self._text.end and search.step < _LAST_STEP
            search.step = min(search.step * 4, _LAST_STEP)
            if match is None:
                search.searched = end
            elif not may_grow or len(match.before) + len(match.text) < len(text) - 1:
                return self._take(search, match, first, start)
        return None

    def backlog(self, search: Search) -> int:
        """How much text `search` has yet to see."""
        return self._text.end - max(search.searched, self._consumed)

    def tail(self, size: int) -> str:
        start = self._align(max(self._text.start, self._text.end - size))
        return self._text.read(start, self._text.end).decode()

    def _take(self, search: Search, match: Match, first: int, start: int) -> Match:
        end = start + len(match.before.encode()) + len(match.text.encode())
        dropped = self._consumed < self._text.start or self._consumed <= self._gap < end
        if start > first or dropped:
            before = self._text.read(first, start).decode() + match.before
            match = attrs.evolve(match, before=before, dropped=dropped)
        self._consumed = end
        search.searched, search.step = -1, _FIRST_STEP
        return match

    def _align(self, at: int) -> int:
        """The first character boundary from `at` on."""
        while at < self._text.end and self._text.read(at, at + 1)[0] & 0xC0 == 0x80:
            at += 1
        return at
