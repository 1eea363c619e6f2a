"""The part of a session's output that is one job's."""

import re

from .._protocol.marks import JobRecord
from .shell_state import ShellMarks

# fish sets the title after its last hook before a command, and ends that with a carriage return.
_ESCAPES = re.compile(rb"\A(?:\x1b(?!\]7770;)(?:\][^\a\x1b]*\a?|\[[ -?]*[@-~]?|[ -/]*[0-~]?))*")
_LONGEST_TITLE = 64 << 10


class Span:
    """Reads as a `Tape` does, with offsets that count from the start of the job's output."""

    def __init__(self, marks: ShellMarks, job: JobRecord) -> None:
        self._marks, self._job = marks, job
        self._title: int | None = None if "f" in job.flags else 0  # its length, once known

    @property
    def position(self) -> int:
        """Where the output starts in the transcript, once some has come."""
        return (self._job.start or 0) + (self._title or 0)

    @property
    def end(self) -> int:
        """How much of the output has come."""
        job, scanned = self._job, self._marks.scanned()
        if job.start is None:
            return 0 if job.end is None else 1  # its start was missed, which reads as a gap
        stop = scanned if job.end is None else job.end
        if self._title is None:
            self._title = self._measure_title(job.start, stop)
        return 0 if self._title is None else stop - job.start - self._title

    def read(self, offset: int, most: int) -> tuple[bytes | None, int]:
        """Output from `offset` on, or None if any of it is lost; and the next offset."""
        end, start = self.end, self._job.start
        if offset >= end:
            return b"", offset
        if start is None:
            return None, end
        start += self._title or 0
        data = self._marks.read(start + offset, start + min(offset + most, end))
        return (data, offset + len(data)) if data else (None, min(offset + most, end))

    def _measure_title(self, start: int, stop: int) -> int | None:
        limit = min(stop, start + _LONGEST_TITLE)
        data = self._marks.read(start, limit) if start < limit else b""
        if data is None:
            return 0
        length = len(data) - len(_ESCAPES.sub(b"", data))
        if length == stop - start and self._job.end is None:
            return None
        return length + 1 if data.startswith(b"\r", length) else 0
