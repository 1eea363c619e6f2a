"""The output that `expect` searches and consumes."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._host.lock import Lock
from .._log import logger
from .._values import Match
from . import matching
from .held import SHOWN, HeldText
from .matching import Pattern
from .reader import Reader
from .search import SHORT, Search
from .tape import caller_deadline

_log = logger(__name__)

LIMIT = 8 << 20  # characters that are held, and so the longest match

_GRACE = 0.25  # seconds in which to search what has already come, however short the timeout
_PAUSE_FACTOR = 3  # so a search that must be repeated takes at most a quarter of the time


class Source(Protocol):
    """A `Tape`, or the part of one that is a job's."""

    @property
    def end(self) -> int: ...

    def read(self, offset: int, most: int) -> tuple[bytes | None, int]: ...


class Stream:
    """The output from some offset on, for any number of threads to consume.

    A match consumes the text up to its end, so each piece of output satisfies one search.
    """

    def __init__(self, reader: Reader, tape: Source, offset: int, limit: int = LIMIT) -> None:
        self._reader, self._tape = reader, tape
        self._lock = Lock()  # guards all below; never held for a long search or a wait
        self._text = HeldText(tape.read, offset, limit)
        self._skip = offset  # the offset before which no new search looks
        self._floor: int | None = 0  # the same as a position, once that is known
        self._running: set[Search] = set()
        self._last: Search | None = None

    def skip_to(self, offset: int) -> None:
        """Start later searches at `offset`, if that is forward. Those under way miss nothing."""
        with self._lock:
            if offset > self._skip:
                self._skip, self._floor = offset, None

    @contextlib.contextmanager
    def searching(
        self, patterns: tuple[Pattern, ...], earlier: Search | None = None
    ) -> Iterator[Search]:
        """A search for `look`. It goes on from `earlier`, or the last for the same patterns."""
        with self._lock:
            if self._floor is None:
                if not self._running and self._skip >= self._text.offset:
                    self._text.restart(self._skip)  # nobody needs the output between
                self._floor = self._text.position_of(self._skip)
            search, self._last = earlier or self._last, None
            search = None if search in self._running else search
            if not search or search.patterns != patterns or search.floor != self._floor:
                search = Search(patterns, self._floor)
            self._running.add(search)
        try:
            yield search
        finally:
            with self._lock:
                self._running.discard(search)
                self._last = search

    def wait(self, search: Search, deadline: Deadline) -> Match | None:
        """Consume the first match. Gives None at the deadline, or at the end of the output."""
        reader = self._reader
        while True:
            over, end = reader.over, reader.output.end
            match = self.look(search, deadline)
            if match or over or deadline.expired:
                return match
            if search.repeated:
                reader.wait(lambda: reader.over, deadline.within(_PAUSE_FACTOR * search.repeated))
            reader.wait_for_output(end, deadline)

    def look(self, search: Search, deadline: Deadline, consume: bool = True) -> Match | None:
        """The first match in the output that has come so far."""
        token = caller_deadline.set(deadline)
        try:
            return self._look(search, deadline, consume)
        except WaitTimeout:  # the recorder has yet to store what the handle no longer holds
            search.unfinished = True
            return None
        finally:
            caller_deadline.reset(token)

    def _look(self, search: Search, deadline: Deadline, consume: bool) -> Match | None:
        text, arrived = self._text, self._tape.end
        with self._lock:  # a short reply is the usual case, and needs no record of progress
            first = max(text.consumed, search.floor)
            if text.offset < arrived and text.end - first < SHORT:
                text.extend()
            if text.offset >= arrived and text.end - first < SHORT and not text.lost_since(first):
                match = matching.find(search.patterns, text.read(first, text.end)[1])
                if match and consume:
                    text.consume(first + len(match.before) + len(match.text))
                search.unfinished = False
                return match
        return self._look_in_steps(search, arrived, deadline.at_least(_GRACE), consume)

    def _look_in_steps(
        self, search: Search, arrived: int, deadline: Deadline, consume: bool
    ) -> Match | None:
        text = self._text
        while True:
            with self._lock:
                if search.first != (first := max(text.consumed, search.floor)):
                    search.begin(first)
                wanted = search.wanted
                while text.offset < arrived and text.end < wanted:
                    text.extend()
                end = min(wanted, text.end)
                complete = end == text.end and text.offset >= arrived
            found = search.look(self._read, end, complete, text.limit, deadline)
            with self._lock:
                overtaken = text.consumed > first  # by another thread
                if found and not overtaken:
                    match = text.match(first, found)
                    if consume:
                        text.consume(found.start + len(found.text))
                    search.begin(first)
                    return match
                text.drop_before(end - text.limit)
            search.unfinished = deadline.expired
            if search.unfinished:
                _log.debug("a search ran out of time at offset %d of %d", text.offset, arrived)
            if search.unfinished or (complete and not overtaken):
                return None

    @property
    def consumed(self) -> int:
        """The offset of the output that follows the last match."""
        with self._lock:
            return self._text.offset_of(self._text.consumed)

    @property
    def resume_at(self) -> int:
        """The offset at which the next search starts."""
        return max(self.consumed, self._skip)

    def rest(self) -> str | None:
        """All the text that has come and is not consumed, or None if part of it is lost."""
        text, arrived = self._text, self._tape.end
        with self._lock:
            while text.offset < arrived and text.end - text.consumed <= text.limit:
                text.extend()
            if text.end - text.consumed > text.limit or text.lost_since(text.consumed):
                return None
            return text.read(text.consumed, text.end)[1]

    def failure(self, search: Search, deadline: Deadline, hint: str = "") -> Exception:
        """The error for a wait that ended without a match."""
        wanted, text = matching.describe(search.patterns), self._text
        with self._lock:
            if text.lost_since(max(text.consumed, search.floor)):
                hint += (
                    " Some output was dropped unsearched: it passed the limit, or came in a gap."
                )
            context = f"{hint}\nLast output:\n{text.read(text.end - SHOWN, text.end)[1]}"
        if search.unfinished:
            return WaitTimeout(
                f"the search for {wanted} did not get through the output in {deadline}: "
                f"wait longer, or use a simpler pattern.{context}"
            )
        try:
            self._reader.check()
        except SessionExited as error:
            return SessionExited(f"{error} before {wanted} appeared.{context}")
        return WaitTimeout(f"{wanted} did not appear in {deadline}.{context}")

    def _read(self, start: int, end: int) -> tuple[int, str]:
        with self._lock:
            return self._text.read(start, end)
