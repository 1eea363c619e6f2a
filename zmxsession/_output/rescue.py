"""Output that a handle missed while it had no connection, taken from the transcript.

A daemon leaves without waiting for a client that is stopped or behind, and Ctrl-C in the middle of
a read spoils a connection. The recorder has what was missed, but only a handle that knew its own
position beforehand can tell where that begins. So a connection that lasts more than a moment is
aligned with the recorder, whether or not anybody asks.
"""

import contextlib
import threading
from itertools import accumulate

from .._daemon.connection import Connection
from .._deadline import Deadline
from .._host import mailbox
from .._host.record import Record
from .._host.store import Store
from .._log import logger
from .._protocol.frames import PING, Frame, Tag
from .reader import Reader
from .tape import Tape
from .transcript import LEAP, Transcript

_log = logger(__name__)
_MOMENT = 0.05  # a handle that is closed sooner never troubles the recorder
_RECORD_WAIT = 2.0  # for the recorder to finish the exit record
_RECORDER_WAIT = 0.5  # live output waits behind it


class Rescue:
    """The reader's thread makes all the calls."""

    def __init__(self, reader: Reader, tape: Tape, store: Store) -> None:
        self._reader, self._tape, self._store = reader, tape, store
        self._transcript = Transcript(store, reader.identity)
        self._timers: list[threading.Timer] = []

    def prepare(self) -> None:
        """A connection has begun."""
        tape = self._tape
        if tape.known_position() is None and tape.generation() is not None:
            timer = threading.Timer(_MOMENT, tape.align_quietly)
            timer.name, timer.daemon = "zmxsession-aligner", True
            with contextlib.suppress(RuntimeError):  # Python is exiting, or has no thread to spare
                timer.start()
            self._timers = [each for each in (*self._timers, timer) if each.is_alive()]

    def close(self) -> None:
        for timer in self._timers:
            timer.cancel()
            timer.join()

    def fill_in(self, following: Connection | Record, life: Deadline) -> bool:
        """Add the output up to a new connection or the end, with gaps for what is not held.

        Returns False, and adds nothing, if it is unknown what was missed.
        """
        reader, position = self._reader, self._tape.known_position()
        if position is None:
            _log.debug("what was missed is a gap, since this handle never knew its position")
            return False
        if isinstance(following, Record):
            stop = _end_of(following, life)
        else:
            stop = self._start_of(following, life)
        if stop is None:
            _log.debug("what was missed is a gap, since the recorder did not say where it ends")
            return False
        _log.debug("positions %d to %d were missed, and come from the transcript", position, stop)
        while position < stop and not life.expired:
            segment = self._transcript.find(position)
            with reader.lock:
                if segment and segment.start <= position:
                    reader.output.append(segment.read(position, stop))
                    position = segment.end
                else:
                    # Inside a leap, this handle saw what the recorder did not, and may have seen
                    # what it recorded next too.
                    is_safe = segment and (segment.start - position) % LEAP < LEAP // 2
                    position = min(segment.start, stop) if segment and is_safe else stop
                    reader.output.add_gap()
                    self._tape.note_position(position)
                reader.wake()
        self._transcript.release()
        return True

    def _start_of(self, connection: Connection, life: Deadline) -> int | None:
        """The position of a connection's first byte, by a barrier as in `alignment`."""
        patience, root = life.within(_RECORDER_WAIT), self._reader.root
        passed: list[Frame] = []
        try:
            reply = mailbox.ask(self._store, root, [mailbox.BARRIER], lambda: not patience.expired)
            connection.send(PING)
            connection.take(Tag.INFO, life, passed)
        except OSError:  # the recorder is slow, or the connection has dropped again
            return None
        finally:
            connection.unread = passed + connection.unread
        if not reply or self._tape.generation() is None:  # the exit marker has no position
            return None
        sizes = [len(payload) for tag, payload in passed if tag == Tag.OUTPUT]
        places = {end for size, end in zip(sizes, accumulate(sizes), strict=True) if not size}
        return int(reply["position"]) - places.pop() if len(places) == 1 else None


def _end_of(ended: Record, life: Deadline) -> int | None:
    for _ in Deadline(_RECORD_WAIT).polls():
        if life.expired:
            break
        if ended.written(Deadline(0)):
            ended.complete(Deadline(0))
            return int(found) if (found := ended.get("position")) else None
    return None
