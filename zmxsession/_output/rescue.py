"""Output that a handle missed as the program ended, taken from the transcript.

A daemon leaves without waiting for a client that is stopped or behind. The recorder has the rest,
but only a handle that knew its own position beforehand can tell where that begins. So a connection
that lasts more than a moment is aligned with the recorder, whether or not anybody asks.
"""

import threading

from .._deadline import Deadline
from .._host.record import Record
from .._host.store import Store
from .reader import Reader
from .tape import Tape
from .transcript import LEAP, Transcript

_MOMENT = 0.05  # a handle that is closed sooner never troubles the recorder
_RECORD_WAIT = 2.0


class Rescue:
    """The reader's thread makes all the calls."""

    def __init__(self, reader: Reader, tape: Tape, store: Store) -> None:
        self._reader, self._tape = reader, tape
        self._transcript = Transcript(store, reader.identity)
        self._timers: list[threading.Timer] = []

    def prepare(self) -> None:
        """A connection has begun."""
        tape = self._tape
        if tape.known_position() is None and tape.generation() is not None:
            timer = threading.Timer(_MOMENT, tape.align_quietly)
            timer.name, timer.daemon = "zmxsession-aligner", True
            self._timers = [*filter(threading.Timer.is_alive, self._timers), timer]
            timer.start()

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
            timer.join()

    def fill_in(self, ended: Record) -> bool:
        """Add the rest of the output, with gaps for what is not held. False if it is unknown."""
        reader, position = self._reader, self._tape.known_position()
        if position is None or (stop := self._last_position(ended)) is None:
            return False
        while position < stop and not reader.closed:
            segment = self._transcript.find(position)
            with reader.lock:
                if segment and segment.start <= position:
                    reader.output.append(segment.read(position, segment.end))
                    position = segment.end
                else:
                    reader.output.add_gap()
                    # Inside a leap, this handle saw what the recorder did not, and may have seen
                    # what it recorded next too.
                    if not segment or (segment.start - position) % LEAP > LEAP // 2:
                        break
                    position = segment.start
                    self._tape.note_position(position)
                reader.wake()
        return True

    def _last_position(self, ended: Record) -> int | None:
        for _ in Deadline(_RECORD_WAIT).polls():
            if self._reader.closed:
                break
            if ended.written(Deadline(0)):
                ended.complete(Deadline(0))
                return int(found) if (found := ended.get("position")) else None
        return None
