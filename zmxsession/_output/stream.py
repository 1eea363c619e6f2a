"""The output that `expect` searches and consumes."""

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._host.lock import Lock
from .._values import Match
from . import matching
from .matching import Pattern, Search, Transcript
from .reader import Reader

_READ = 256 << 10
_SHOWN = 1000  # how much output an error shows


class Stream:
    """The output from some offset on, for any number of threads to consume."""

    def __init__(self, reader: Reader, offset: int) -> None:
        self._reader = reader
        self._lock = Lock()  # guards the transcript; never held while waiting
        self.transcript = Transcript(offset)
        self._search: Search | None = None

    def search_for(self, patterns: tuple[Pattern, ...]) -> Search:
        """A search that goes on where the last one for the same patterns timed out."""
        search = self._search
        if search is None or search.patterns != patterns:
            search = self._search = Search(patterns)
        return search

    def look(self, search: Search) -> Match | None:
        """Search the output that has come so far."""
        transcript, end = self.transcript, self._reader.output.end
        with self._lock:
            while True:
                while transcript.offset < end and transcript.backlog(search) < _READ:
                    data, offset = self._reader.read(transcript.offset, _READ)
                    if data is None:
                        transcript.skip_to(offset)
                    else:
                        transcript.feed(data)
                match = transcript.consume(search)
                if match or transcript.offset >= end:
                    return match

    def failure(
        self, patterns: tuple[Pattern, ...], deadline: Deadline, hint: str = ""
    ) -> Exception:
        """The error for a wait that ended without a match."""
        wanted = matching.describe(patterns)
        with self._lock:
            if self.transcript.dropped:
                hint += (
                    " Some output was dropped unsearched: it passed the limit, or came in a gap."
                )
            context = f"{hint}\nLast output:\n{self.transcript.tail(_SHOWN)}"
        try:
            self._reader.check()
        except SessionExited as error:
            return SessionExited(f"{error} before {wanted} appeared.{context}")
        return WaitTimeout(f"{wanted} did not appear in {deadline}.{context}")
