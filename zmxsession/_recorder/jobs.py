"""What the recorder remembers of the shell's marks. It is in memory, and holds no command."""

from .._protocol import marks
from .._protocol.marks import MarkLog

_LEAST_JOBS = 100_000  # how many are remembered, however little output is kept
_SMALLEST_JOB = 256  # bytes of output, so that codes are kept for longer than transcripts


class Jobs:
    def __init__(self, keep: int) -> None:
        self._marks = MarkLog()
        self._ended = bytearray()  # packed records, the oldest first
        self._room = max(_LEAST_JOBS, keep // _SMALLEST_JOB) * marks.RECORD_SIZE

    def feed(self, data: bytes, position: int) -> None:
        """Take in the output that begins at `position`."""
        for job in dict.fromkeys(self._at(position).feed(data)):
            if job.end is not None:
                self._ended += job.pack()
                del self._ended[: -self._room]

    def tell(self, position: int, words: tuple[str, ...]) -> dict[str, bytes]:
        """The fields for a handle: the state, the last job that ended, and those it names."""
        ids = [None, *(word[4:] for word in words if word.startswith("job="))]
        found = b"".join(marks.search(self._ended, id) for id in reversed(ids))
        return {"marks": self._at(position).save(), "jobs": found}

    def tell_all(self, position: int) -> dict[str, bytes]:
        """The fields for the exit record, if there have been jobs."""
        log = self._at(position)
        return {"marks": log.save(), "jobs": bytes(self._ended)} if log.shells else {}

    def _at(self, position: int) -> MarkLog:
        if position != self._marks.position:  # after a gap, the state is unknown
            self._marks = MarkLog(position)
        return self._marks
