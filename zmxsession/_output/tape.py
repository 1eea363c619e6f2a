"""All of a session's output that one handle can read: what it holds, and what was recorded.

An *offset* is private to a handle. It is 0 at the first byte that the handle received, and negative
before that. A *position* is the recorder's count, and so the same for everybody. The two differ by
a *shift*, which is learned from the recorder for each *stretch*: the output between two gaps.

Without a recorder, positions start from a large random number. They work in this handle, and
anywhere else they are a gap.
"""

import contextlib
import math
import os
import time
from collections.abc import Callable
from contextvars import ContextVar

from .._deadline import Deadline
from .._errors import InvalidArgument, SessionExited, SessionUnreachable, WaitTimeout, ZmxError
from .._host import mailbox, record
from .._host.store import Store
from .._log import logger
from .._protocol.fields import Fields
from . import osc
from .alignment import consult
from .reader import Reader
from .transcript import UNRECORDED, Transcript

_log = logger(__name__)
_PATIENCE = 5.0  # for a recorder that is running, when live output is waiting behind the question
_RECHECK = 0.25  # how long a shift is trusted without a look at the recorder's generation
_NOWHERE = -(1 << 62)  # the offset of a position that names no output
_SHORT_LOOK = 4 << 10  # bytes; nearly always enough to find where a sequence began
_GRACE = 0.25  # for the recorder, however short the caller's timeout

#: The deadline of the call on whose behalf this thread reads, through however many layers. If it
#: passes while the recorder is awaited, `read` and `position_of` raise WaitTimeout.
caller_deadline: ContextVar[Deadline | None] = ContextVar("caller_deadline", default=None)


def check_position(position: int) -> None:
    if not isinstance(position, int) or isinstance(position, bool) or position < 0:
        raise InvalidArgument("a position is 0, or the `position` of a session or an event")


class Tape:
    """Each attribute is replaced in one step, so it needs no lock of its own."""

    def __init__(self, reader: Reader, store: Store, *, created: bool) -> None:
        self._reader, self._store, self._received = reader, store, reader.output
        self.transcript = Transcript(store, reader.identity)
        self.wait_for_output = reader.wait_for_output
        # The shift of each stretch, by its first offset.
        self._shifts = {0: self.transcript.first} if created else {}
        self._generation: int | None = 0
        self._checked = -math.inf  # when the shift was last compared with the recorder's
        # The first offset of the last stretch whose shift was asked for, and for how long.
        self._tried = (-1, Deadline(0))
        self._unrecorded = UNRECORDED + int.from_bytes(os.urandom(6))  # a stand-in for a shift
        # Where the recorded past meets this handle's own output: the position there, which negative
        # offsets count back from, and the offset at which reading goes on.
        self._junction: tuple[int, int] | None = None

    @property
    def end(self) -> int:
        return self._received.end

    def read(self, offset: int, most: int) -> tuple[bytes | None, int]:
        """Output from `offset` on, or None for output that is lost; and the next offset."""
        received = self._received
        with self._reader.lock:
            if offset >= received.start:
                return received.after(offset, most)
            stretch, held_from = received.stretch(offset), received.start
        if offset < 0:
            return self._read_past(offset, most)
        if offset == stretch.stop:
            return None, offset + 1
        stop = min(stretch.stop, held_from)
        if (shift := self._shift(stretch)) is None:
            return None, stop
        data, position = self.read_recorded(offset + shift, stop + shift, most)
        return data, position - shift

    def recent(self, end: int, most: int) -> bytes:
        """Up to `most` bytes of unbroken output that end at `end`, of what the handle holds."""
        received = self._received
        with self._reader.lock:
            start = max(end - most, received.start, received.stretch(end).start)
            return received.read(start, max(start, end))

    def before(self, end: int, most: int) -> tuple[bytes, bool]:
        """As `recent`, but recorded output counts too. Also says if lost output cut it short."""
        pieces: list[bytes] = []
        start = max(self.position_of(end) - most, self.transcript.first)
        offset, cut = self._offset_of(start), False
        while offset < end:
            data, offset = self.read(offset, end - offset)
            pieces, cut = ([], True) if data is None else ([*pieces, data], cut)
        return b"".join(pieces), cut

    def lead_in(self, end: int, *enough: bytes) -> tuple[bytes, bool]:
        """As `before`, back to one of the bytes `enough`, or as far as a sequence can be long."""
        earlier, cut = self.before(end, _SHORT_LOOK)
        if len(earlier) < _SHORT_LOOK or any(byte in earlier[:-1] for byte in enough):
            return earlier, cut
        return self.before(end, osc.REACH)

    def present(self, deadline: Deadline) -> int:
        """The position of the end of all that the daemon has read by now."""
        self._align(deadline)
        with contextlib.suppress(SessionExited):
            self._reader.ping(deadline)
        return self.position_of(self.end)

    def position_of(self, offset: int) -> int:
        """The position of an offset. This waits a little for the recorder, if need be."""
        if offset < 0:
            junction = self._junction
            return offset + junction[0] if junction and offset != _NOWHERE else UNRECORDED
        stretch = self._received.stretch(offset)
        shift = self._shift(stretch)
        return offset + (self._unrecorded if shift is None else shift)

    def known_position(self) -> int | None:
        """The position of the end, if that is known without asking."""
        end = self.end
        shift = self._shifts.get(self._received.stretch(end).start)
        return None if shift is None else end + shift

    def note_position(self, position: int) -> None:
        """The end, which follows a gap, has this position."""
        self._shifts[self.end] = position - self.end

    def align_quietly(self) -> None:
        """Learn the position of the end, unless something is in the way."""
        with contextlib.suppress(OSError, ZmxError):
            if self.known_position() is None:
                self.consult([], Deadline(_PATIENCE))

    def offset_of(self, position: int, deadline: Deadline) -> int:
        """Where to read from for the output after `position`. Waits for the recorder."""
        check_position(position)
        present = self.present(deadline)  # another handle can be ahead of what has reached us
        return self._offset_of(self.transcript.resolve(position, present))

    def consult(
        self, words: list[str], deadline: Deadline, *, if_stopped: bool = False
    ) -> tuple[int, Fields] | None:
        """Ask the recorder, as `alignment.consult` does. It has then stored all output so far."""
        found = consult(self._reader, self._store, words, deadline, if_stopped=if_stopped)
        if found:
            offset, reply = found
            self._shifts[self._received.stretch(offset).start] = int(reply["position"]) - offset
            self._generation = int(reply["generation"])
        return found

    def nudge_recorder(self, deadline: Deadline) -> None:
        """Have a recorder that is running catch up, and notice the size."""
        with contextlib.suppress(WaitTimeout):
            self.await_recorder(deadline.within(_PATIENCE), if_stopped=False)

    def generation(self) -> int | None:
        return mailbox.generation(self._store, self._reader.root)

    def _offset_of(self, position: int) -> int:
        received = self._received
        stretches = [received.stretch(start) for start in (0, *(gap + 1 for gap in received.gaps))]
        recorded = [
            (each, self._shifts[each.start]) for each in stretches if each.start in self._shifts
        ]
        for stretch, shift in [*recorded, *((each, self._unrecorded) for each in stretches)]:
            if stretch.start <= position - shift <= stretch.stop:
                return position - shift
        first, shift = recorded[0] if recorded else (stretches[0], self._unrecorded)
        junction = self._junction = self._junction or (first.start + shift, first.start)
        if position < min(junction[0], UNRECORDED):
            return position - junction[0]
        later = (each.start - 1 for each, shift in recorded[1:] if position < each.start + shift)
        return next(later, _NOWHERE)  # the gap that it fell into, if it did

    def _read_past(self, offset: int, most: int) -> tuple[bytes | None, int]:
        if offset == _NOWHERE or not self._junction:
            return None, self._received.stretch(self.end).start
        zero, following = self._junction
        data, position = self.read_recorded(offset + zero, zero, most)
        return data, position - zero if position < zero else following

    def read_recorded(self, position: int, stop: int, most: int) -> tuple[bytes | None, int]:
        """As `read`, but from the transcript, by position, and no further than `stop`."""
        segment = self.transcript.find(position)
        if segment is None:  # perhaps the recorder is only behind
            self._wait_a_little(self.await_recorder, Deadline(_PATIENCE))
            segment = self.transcript.find(position)
        if segment is None or segment.start > position:
            return None, min(segment.start, stop) if segment else stop
        end = min(position + most, segment.end, stop)
        if end == stop:
            self.transcript.release()
        return segment.read(position, end), end

    def await_recorder(self, deadline: Deadline, *, if_stopped: bool = True) -> None:
        """Return once the recorder, if there is one, has stored all the output so far."""
        reader = self._reader
        with contextlib.suppress(SessionExited):
            self.consult([], deadline, if_stopped=if_stopped)
        if reader.record:
            ended, last = reader.final(deadline), self._received.stretch(self.end)
            # After a crash, the recorder and this handle may have got different amounts.
            if (position := ended.get("position")) and (ended.returncode is not None or not last):
                self._shifts.setdefault(last.start, int(position) - last.stop)

    def _align(self, deadline: Deadline, *, if_stopped: bool = True) -> None:
        """Learn the shift of the present stretch, unless it is known and still holds."""
        aligned = self._received.stretch(self.end).start in self._shifts
        if (generation := self.generation()) is None:  # no recorder, or the session has ended
            if not aligned and (
                self._reader.record or record.peek(self._store, self._reader.identity)
            ):
                self._reader.wait(lambda: self._reader.over, deadline)
                self.await_recorder(deadline)
        elif not aligned or generation != self._generation:
            self.await_recorder(deadline, if_stopped=if_stopped)

    def _shift(self, stretch: range) -> int | None:
        """None if there is no recorder, or it has not said in time."""
        start, gaps = stretch.start, self._received.gaps
        if gaps and gaps[-1] >= start:  # only the present stretch can be aligned
            return self._shifts.get(start)
        if start not in self._shifts and start != self._tried[0]:
            self._tried, self._checked = (start, Deadline(_PATIENCE)), -math.inf
        if time.monotonic() > self._checked + _RECHECK:
            # Callers with short timeouts share the wait for a stretch's first shift.
            is_first = start not in self._shifts and not self._tried[1].expired
            patience = self._tried[1] if is_first else Deadline(_GRACE)
            answered = self._wait_a_little(self._align, patience)
            # Asking a silent recorder again at once would hold live output up.
            self._checked = time.monotonic() + (0 if answered else _PATIENCE)
        return self._shifts.get(start)

    def _wait_a_little(self, wait: Callable[..., None], patience: Deadline) -> bool:
        """Call `wait` for a recorder that is running. Returns whether it answered in time."""
        limit = caller_deadline.get()
        is_hurried = limit is not None and max(limit.left, _GRACE) < patience.left
        deadline = limit.at_least(_GRACE) if limit and is_hurried else patience
        try:
            wait(deadline, if_stopped=False)
        except (WaitTimeout, SessionUnreachable) as error:
            if is_hurried and deadline.expired and isinstance(error, WaitTimeout):
                raise
            _log.debug("reading %r goes on without its recorder's answer", self._store.name)
            return False
        return True
