"""A handle's own copy of the terminal, so that the screen and its modes cost no request.

It starts from the recorder's state, or else from the daemon's, and then follows the tape. It
starts again after a gap or a resize, and when that is cheaper than catching up.
"""

import contextlib
import math
import time
from collections.abc import Iterator

from .._daemon.connection import LinkLost
from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._host import mailbox
from .._host.device import Device
from .._host.lock import Lock
from .._log import logger
from .._output.reader import Reader
from .._output.tape import Tape
from .._protocol import frames
from .._protocol.frames import DEFAULT_SIZE, Dialect
from .._values import Size
from .emulator import SYNCHRONIZED_UPDATE, Emulator
from .replica import Replica
from .screen import Screen, take

_log = logger(__name__)

_FEED = 256 << 10  # at one time; a mirror that is further behind asks the recorder instead
_RECORDER_PATIENCE = 5.0  # for its state, before the daemon is asked instead
_RECORDER_SHARE = 0.75  # of a short timeout, so that there is time left to ask the daemon
_RETRY_PAUSE, _RETRY_PATIENCE = 0.5, 0.1  # for a recorder that has been silent
_UPDATE_BEGINS, _UPDATE_ENDS = b"\x1b[?2026h", b"\x1b[?2026l"
_LONGEST_UPDATE = 1.0  # after which a terminal shows the screen anyway


class Mirror:
    """`_lock` guards its state, and is held while the recorder or the daemon is asked.

    `created_at` is the terminal's first size, if this handle has seen all output since.
    """

    def __init__(self, reader: Reader, tape: Tape, device: Device, created_at: Size | None) -> None:
        self._reader, self._tape, self._device = reader, tape, device
        self._lock = Lock()
        self._size = created_at or DEFAULT_SIZE
        self._created_at = created_at  # until the replica has been made from it
        self._replica: Replica | None = None
        self._offset = 0  # how far the replica has been fed
        self._generation: int | None = 0
        self._retry_at = math.inf  # when to ask a recorder again that did not answer
        self._is_final = False
        self._shown: Screen | None = None  # the replica as it is now, once that has been taken
        self._update_began: float | None = None
        #: The latest screen, however old.
        self.last: Screen | None = None

    def size(self) -> Size:
        if self._reader.record:
            return self._reader.record.size
        if not self._reader.over and (size := self._device.size()) and frames.is_drawable(size):
            self._size = size
        return self._size

    def assume_size(self, size: Size) -> None:
        """The size to go by if the device cannot be inspected."""
        self._size = size

    def screen(self, deadline: Deadline, *, anew: bool = False) -> Screen:
        """The screen after all the output so far, or after the update that is under way."""
        reader, target = self._reader, self._tape.end
        while True:
            with self._holding(deadline):
                end = self._tape.end
                replica = self._advance(end, deadline, whole_updates=True)
                whole = not replica.emulator.mode(SYNCHRONIZED_UPDATE)
                if whole and self._offset >= end:
                    self._update_began = None
                elif self._update_began is None:
                    self._update_began = time.monotonic()
                left = (self._update_began or 0) + _LONGEST_UPDATE - time.monotonic()
                if self._update_began and (left <= 0 or reader.over):
                    replica, whole = self._advance(end, deadline), True
                if whole and (self._offset >= target or deadline.expired):
                    if anew or not self._shown:
                        self.last = self._shown = take(replica.emulator, replica.exact)
                    return self._shown
                if deadline.expired:
                    raise WaitTimeout(
                        f"the program was still redrawing its screen after {deadline}"
                    )
            reader.wait_for_output(end, deadline.within(left))

    @contextlib.contextmanager
    def emulator(self, deadline: Deadline, until: int | None = None) -> Iterator[Emulator]:
        """The emulator after all the output so far or, unless it is past that, up to `until`."""
        with self._holding(deadline):
            yield self._advance(self._tape.end if until is None else until, deadline).emulator

    def _holding(self, deadline: Deadline) -> Lock:
        # Whoever holds it may be waiting for a frozen daemon, with a longer timeout than ours.
        if not self._lock.comes_free(deadline.at_least(_LONGEST_UPDATE).left):
            raise WaitTimeout(f"the screen could not be read in {deadline}: try again")
        return self._lock

    def _advance(self, end: int, deadline: Deadline, *, whole_updates: bool = False) -> Replica:
        if not self._is_final:
            try:
                if self._reader.over:
                    self._reader.check()
                return self._follow(end, deadline, whole_updates)
            except SessionExited:
                self._replica, self._shown = self._final(deadline), None
                self._offset, self._is_final = self._tape.end, True
        assert self._replica
        return self._replica

    def _follow(self, end: int, deadline: Deadline, whole_updates: bool) -> Replica:
        size, generation = self.size(), self._tape.generation()
        if self._created_at:
            self._replica, self._created_at = Replica(self._created_at), None
        replica = self._replica
        if (
            replica is None
            or replica.emulator.size != size
            or generation not in (None, self._generation)
            or (generation is not None and end - self._offset > _FEED)
        ):
            replica = self._start_again(generation, deadline)
        elif time.monotonic() > self._retry_at:
            replica = self._from_recorder(deadline.within(_RETRY_PATIENCE)) or replica
        while self._offset < end:
            data, offset = self._tape.read(self._offset, min(end - self._offset, _FEED))
            if data is None:
                replica = self._start_again(generation, deadline)
                continue
            begun = data.rfind(_UPDATE_BEGINS) if whole_updates and offset == end else -1
            if begun >= 0 and data.find(_UPDATE_ENDS, begun) < 0:
                data, end = data[:begun], self._offset + begun
            if data:
                # If Ctrl-C strikes in between, there is no replica, and so none that is wrong.
                self._replica = self._shown = None
                replica.feed(data)
                self._replica, self._offset = replica, self._offset + len(data)
                if _UPDATE_ENDS in data:
                    self._update_began = None
            if replica.needs_daemon:
                replica = self._start_again(generation, deadline)
        return replica

    def _start_again(self, generation: int | None, deadline: Deadline) -> Replica:
        patience = deadline.within(min(_RECORDER_PATIENCE, deadline.left * _RECORDER_SHARE))
        replica = None if generation is None else self._from_recorder(patience)
        _log.debug("the screen starts again from the %s", "recorder" if replica else "daemon")
        return replica or self._from_daemon(generation, deadline)

    def _from_recorder(self, deadline: Deadline) -> Replica | None:
        try:
            found = self._tape.consult([mailbox.STATE], deadline)
        except WaitTimeout:
            self._retry_at = time.monotonic() + _RETRY_PAUSE
            return None
        self._retry_at = math.inf
        if not found:
            return None
        offset, reply = found
        self._size = (int(reply["rows"]), int(reply["columns"]))
        return self._adopt(Replica.restore(reply.get, self._size), offset, int(reply["generation"]))

    def _from_daemon(self, generation: int | None, deadline: Deadline) -> Replica:
        reader = self._reader
        while True:
            with contextlib.suppress(LinkLost):
                size = self.size()
                (reply,) = reader.post(frames.screen_request(reader.dialect), deadline=deadline)
                vt = reader.result(reply, deadline)
                if size == self.size():
                    replica = Replica.from_daemon(
                        vt, size, is_history=reader.dialect is Dialect.OLD
                    )
                    return self._adopt(replica, reply.offset, generation)

    def _adopt(self, replica: Replica, offset: int, generation: int | None) -> Replica:
        self._replica = self._shown = None  # in case Ctrl-C strikes before the last line
        self._offset, self._generation = offset, generation
        self._replica = replica
        return replica

    def _final(self, deadline: Deadline) -> Replica:
        ended = self._reader.final(deadline)
        if ended.has("screen"):
            return Replica.restore(ended.get, ended.size)
        if (history := ended.get("vt")) is None:
            raise SessionExited("the program ended, and its last screen was not kept")
        return Replica.from_daemon(history, ended.size, is_history=True)
