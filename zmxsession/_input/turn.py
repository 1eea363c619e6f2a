"""One turn at sending: the input arrives whole and in order, or the call raises.

zmx silently drops what does not fit its 256 KiB queue, and nothing shows how full that is. So
senders share an upper bound on it, which grows with each byte sent and is kept under `_BUDGET`.

The bound falls by `_CREDIT` for each *round*: a reply from the daemon, then a look at the
terminal that finds no unread input. In any two rounds the daemon goes through its whole loop,
and so either empties its queue or fills the terminal, which the program then empties. A terminal
holds at least twice `_CREDIT`.
"""

import contextlib
import math
import sys
import time
from collections.abc import Callable
from io import FileIO

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, WaitTimeout, ZmxError
from .._host.device import LINE_LIMIT, Device
from .._host.store import lock, unlock
from .._log import logger
from .._output.reader import Reader
from .._protocol.frames import PING, Tag
from . import payload
from .keys import ESCAPE, PASTE_END
from .ledger import Ledger

_log = logger(__name__)
INPUT_LIMIT = 16 << 20
BLIND_LIMIT = 64 << 10  # where the terminal cannot be inspected, so input cannot be paced

_BUDGET = 192 << 10  # the rest of the queue is for a person's typing and the daemon's answers
_CREDIT = 4000 if sys.platform == "linux" else 500
_OUT_OF_VIEW = 2 * _CREDIT  # what may have left the queue, and not yet show in the terminal
_PIECE, _SMALLEST_PIECE = 32 << 10, _CREDIT // 2
_RECORDER_WAIT = 1.0  # for it to finish an answer; one that takes longer has been stopped
_DAEMON_READ = 4096  # what the daemon takes from one client in one loop
_MODE_WAIT = 1.0  # for a program to leave canonical mode
_CLOSING_WAIT = 0.5  # for the end of a paste to go out, after the input has failed
_TURN_WAIT = 0.1  # for one last look, by a call that has used up its time
_ESCAPE_SHORTEST = 0.06  # most key decoders wait up to 50 ms for the rest of a sequence
_ESCAPE_LONGEST = 0.6  # readline and Node wait 500 ms


def take(file: FileIO, reader: Reader, deadline: Deadline) -> None:
    if not lock(file, deadline, check=reader.check):
        raise InputRefused(f"another input was being sent for all of {deadline}: try again")


class LastInput:
    """One handle's last input. It is changed only during a turn."""

    def __init__(self) -> None:
        self.stamp = -1  # the ledger's
        self.time = -math.inf
        self.offset = -1  # how much output came before it

    def note(self, stamp: int, offset: int) -> None:
        self.stamp, self.time, self.offset = stamp, time.monotonic(), offset


class Turn:
    """The right to send, held against every thread and process."""

    def __init__(
        self,
        reader: Reader,
        device: Device,
        file: FileIO,
        deadline: Deadline,
        last_input: LastInput,
        pieces_file: Callable[[], FileIO],
    ) -> None:
        self._reader = reader
        self._device = device
        self._file = file
        self._last_input = last_input
        self._pieces_file = pieces_file
        self.ledger = Ledger(file)
        self._deadline = deadline
        self._replied = False  # the daemon has replied since the last round
        self._interruptible = True
        self.acknowledged = 0
        self.touched = False  # whether any input may have gone out

    def __enter__(self) -> "Turn":
        if self.ledger.writing:
            try:
                self._recover()
            except BaseException as error:
                self.__exit__(None, error, None)
                raise
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        try:
            if error is not None:
                self._fail(error)
        finally:
            unlock(self._file)

    def write(self, data: bytes) -> None:
        if len(data) > INPUT_LIMIT or (len(data) > BLIND_LIMIT and self._device.unread() is None):
            raise InputRefused(
                f"{len(data)} bytes is over the limit for one input ({INPUT_LIMIT}, or "
                f"{BLIND_LIMIT} where the terminal cannot be inspected): send it in parts"
            )
        if self.ledger.after_escape:
            self._let_escape_expire()
        line_ends = self._line_ends(data)
        if len(data) <= _SMALLEST_PIECE:
            self._send_pieces(data, line_ends)
            return
        with self._pieces_file() as file:  # its lock keeps the recorder's answers out
            lock(file, self._deadline.within(_RECORDER_WAIT))
            try:
                self._send_pieces(data, line_ends)
            finally:
                unlock(file)

    def _send_pieces(self, data: bytes, line_ends: bytes) -> None:
        at = 0
        while at < len(data):
            room = self._make_room(min(len(data) - at, _SMALLEST_PIECE))
            piece = payload.cut(data, at, min(room, _PIECE))
            at += len(piece)
            self._send(piece, line_ends)
        self.ledger.input_ended()

    def type_draft(self, data: bytes) -> None:
        """Write text whose Enter is still to come, and say so in case this process dies."""
        self.ledger.draft_begun(data.count(b"\n") + 1)
        try:
            self.write(data)
        finally:
            if not self.touched:
                self.ledger.draft_gone()

    def enter_draft(self, key: bytes) -> None:
        self.ledger.draft_entered()
        self.write(key)

    def press_escape(self) -> None:
        # What earlier keys bring on must be out of the way, or it would pass for Escape's answer.
        self._reader.sync(self._deadline)
        self._device.await_sleep(self._deadline.within(_ESCAPE_SHORTEST))
        self._reader.sync(self._deadline)
        self.write(ESCAPE)
        self.ledger.escape_pressed()

    def write_aside(self, data: bytes) -> None:
        """Write, and let the program read, keys that are no part of the caller's input."""
        before = self.touched, self.acknowledged
        self.write(data)
        self.drain()
        self.touched, self.acknowledged = before

    def start_again(self) -> None:
        """Call once all of the caller's input has been taken back."""
        self.touched, self.acknowledged = False, 0

    def stand_aside(self, pause: Callable[[], object], deadline: Deadline) -> None:
        """Let others send during `pause()`, unless an input of ours has begun."""
        if self.touched:
            pause()
            self.check_interrupt()
            return
        unlock(self._file)
        pause()
        take(self._file, self._reader, deadline.at_least(_TURN_WAIT))
        self.ledger, self._replied = Ledger(self._file), False
        if self.ledger.writing:
            self._recover()

    def drain(self) -> None:
        """Return when the program has read all that was sent, as far as the terminal shows."""
        self.ledger.may_be_queued(_OUT_OF_VIEW)
        while self.ledger.queued and self._round():
            pass
        self.ledger.all_read()

    def discard(self) -> None:
        """Throw away unread input, in the terminal and in the daemon's queue."""
        ledger = self.ledger
        self._interruptible = False
        ledger.may_be_queued(_OUT_OF_VIEW)
        while ledger.queued:
            self._reader.ping(self._deadline)
            if unread := self._device.discard():
                ledger.some_discarded(max(ledger.queued - _CREDIT, _OUT_OF_VIEW))
            else:
                ledger.left_queue(ledger.queued if unread is None else _CREDIT)
        self._close_paste(self._deadline)
        ledger.all_discarded()

    def check_interrupt(self) -> None:
        if self._interruptible and self.ledger.interrupted():
            raise WaitTimeout("interrupt() discarded it")

    def _fail(self, error: BaseException) -> None:
        """Leave the terminal in order, and raise an error that says what became of the input."""
        if self.touched and self.ledger.writing:
            with contextlib.suppress(ZmxError):
                self._close_paste(Deadline(_CLOSING_WAIT))
            self.ledger.input_failed()
        if not isinstance(error, ZmxError | OSError) or isinstance(error, DeliveryUnknown):
            return
        if self.touched:
            raise DeliveryUnknown(
                f"the input may be incomplete ({self.acknowledged} bytes were acknowledged): "
                f"{error}; look at the screen before you send it again",
                self.acknowledged,
            ) from error
        if isinstance(error, WaitTimeout) or not isinstance(error, ZmxError):
            raise InputRefused(f"nothing was sent: {error}") from None

    def _recover(self) -> None:
        """Clear up after a sender that failed or died in the middle of an input."""
        _log.debug("an earlier input was cut short, so this turn clears up after it")
        # Its last piece may still be in its socket, and must not land inside our input.
        for _ in range(self.ledger.in_socket // _DAEMON_READ + 2):
            self._reader.ping(self._deadline)
        self.ledger.socket_emptied()
        self._close_paste(self._deadline)
        self.ledger.input_ended()

    def _close_paste(self, deadline: Deadline) -> None:
        if self.ledger.paste_open:
            (reply,) = self._reader.post((Tag.SEND, PASTE_END), PING, deadline=deadline)
            try:
                self._reader.result(reply, deadline)
            finally:
                self.ledger.paste_end_sent(lost=reply.lost)  # a frozen daemon takes it later

    def _let_escape_expire(self) -> None:
        """A key that follows Escape too soon is read with it, as one key with Alt."""
        if self.ledger.age > _ESCAPE_LONGEST and not self._device.unread():
            return
        reader, deadline = self._reader, self._deadline
        if self._last_input.stamp == self.ledger.stamp:
            offset = self._last_input.offset
        else:
            reader.sync(deadline)
            offset = reader.output.end
        for _ in deadline.within(_ESCAPE_LONGEST).polls():
            reader.sync(deadline)
            if not self._device.unread():
                break
        reader.wait(lambda: reader.over, deadline.within(_ESCAPE_SHORTEST))
        # What the program draws in answer shows that it has stopped waiting for more.
        reader.wait_for_output(offset, deadline.within(_ESCAPE_LONGEST - self.ledger.age))

    def _send(self, piece: bytes, line_ends: bytes) -> None:
        ledger, reader = self.ledger, self._reader
        was_touched, self.touched = self.touched, True
        ledger.piece_leaving(piece, line_ends)
        self._last_input.note(ledger.stamp, reader.output.end)
        try:
            (reply,) = reader.post((Tag.SEND, piece), PING, deadline=self._deadline)
        except ZmxError:
            self.touched = was_touched
            ledger.piece_never_left()
            raise
        try:
            reader.result(reply, self._deadline)
        finally:
            if not reply.lost:
                ledger.piece_left()
        self.acknowledged += len(piece)
        self._replied = True
        ledger.socket_emptied()

    def _make_room(self, least: int) -> int:
        while self.ledger.queued + least > _BUDGET:
            self._round()
        return _BUDGET - self.ledger.queued

    def _round(self) -> bool:
        """Lower the bound by one round. Returns False if the terminal cannot be inspected."""
        if not self._replied:
            self._reader.ping(self._deadline)
        self._replied = False
        for _ in self._deadline.polls():
            self.check_interrupt()
            unread = self._device.unread()
            self._reader.check()
            if not unread:
                self.ledger.left_queue(self.ledger.queued if unread is None else _CREDIT)
                return unread is not None
        raise WaitTimeout(f"the program did not read its input in {self._deadline}")

    def _line_ends(self, data: bytes) -> bytes:
        """The bytes that end a line, if lines count. Refuses one that canonical mode would cut."""
        ledger = self.ledger
        length = ledger.before_cr + ledger.canonical_line + len(data)
        if length <= LINE_LIMIT and data.endswith((b"\r", b"\n")):  # safe in any mode
            ledger.short_line_ending(length, with_cr=data.endswith(b"\r"))
            return b""
        for _ in self._deadline.within(_MODE_WAIT).polls():
            self._reader.check()
            modes = self._device.modes()
            ends = modes.line_ends if modes and modes.canonical else b""
            ledger.line_ends_seen(ends)
            if not ends or payload.lines_fit(data, ledger.canonical_line, ends, LINE_LIMIT):
                return ends
        raise InputRefused(
            f"the terminal is in canonical mode and would cut a line of over {LINE_LIMIT} bytes "
            f"({ledger.canonical_line} are already typed): send shorter lines, or wait for a "
            "line editor"
        )
