"""One turn at sending: the input arrives whole and in order, or the call raises.

zmx silently drops what does not fit its 256 KiB queue, and nothing shows how full that is. So
senders share an upper bound on it, which grows with each byte sent and is kept under `_BUDGET`.

The bound falls by `_CREDIT` for each *round*: a reply from the daemon, then a look at the
terminal that finds no unread input. In any two rounds the daemon goes through its whole loop,
and so either empties its queue or fills the terminal, which the program then empties. A terminal
holds at least twice `_CREDIT`.
"""

import contextlib
import sys
from collections.abc import Callable
from io import FileIO

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, WaitTimeout, ZmxError
from .._host.device import LINE_LIMIT, Device
from .._host.store import unlock
from .._output.reader import Reader
from .._protocol.frames import PING, Tag
from . import inputs
from .keys import PASTE_END
from .ledger import Ledger

INPUT_LIMIT = 16 << 20
BLIND_LIMIT = 64 << 10  # where the terminal cannot be inspected, so input cannot be paced

_BUDGET = 192 << 10  # the rest of the queue is for a person's typing and the daemon's answers
_CREDIT = 4000 if sys.platform == "linux" else 500
_PIECE = 32 << 10
_DAEMON_READ = 4096  # what the daemon takes from one client in one loop
_MODE_WAIT = 1.0  # for a program to leave canonical mode


class Turn:
    """The right to send, held against every thread and process."""

    def __init__(
        self,
        reader: Reader,
        device: Device,
        file: FileIO,
        deadline: Deadline,
        on_input: Callable[[], object],
    ) -> None:
        self._reader = reader
        self._device = device
        self._file = file
        self._on_input = on_input
        self.book = Ledger(file)
        self._deadline = deadline
        self._replied = False  # the daemon has replied since the last round
        self._interruptible = True
        self.acknowledged = 0
        self.touched = False  # whether any input may have gone out

    def __enter__(self) -> "Turn":
        if self.book.writing:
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
        book = self.book
        if len(data) > INPUT_LIMIT or (len(data) > BLIND_LIMIT and self._device.unread() is None):
            raise InputRefused(
                f"{len(data)} bytes is over the limit for one input ({INPUT_LIMIT}, or "
                f"{BLIND_LIMIT} where the terminal cannot be inspected): send it in parts"
            )
        ends = self._line_ends(data)
        at = 0
        while at < len(data):
            room = self._make_room(min(len(data) - at, _CREDIT // 2))
            piece = inputs.cut(data, at, min(room, _PIECE))
            at += len(piece)
            self._send(piece, inputs.unfinished_line(piece, book.line, ends) if ends else 0)
        book.writing = False
        book.save()

    def drain(self) -> None:
        """Return when the program has read all that was sent, as far as the terminal shows."""
        self.book.unproved += 2 * _CREDIT  # for what has left the queue but is not yet in view
        while self.book.unproved and self._round():
            pass
        self.book.pasted = False
        self.book.save()

    def discard(self) -> None:
        """Throw away unread input, in the terminal and in the daemon's queue."""
        book = self.book
        self._interruptible = False
        book.unproved += 2 * _CREDIT
        while book.unproved:
            self._reader.ping(self._deadline)
            unread = self._device.discard()
            if unread is None:
                book.unproved = 0
            elif unread:  # there may be more behind it, a person's too, and a paste's end
                book.unproved = max(book.unproved - _CREDIT, 2 * _CREDIT)
                book.paste_open |= book.pasted
            else:
                book.unproved = max(book.unproved - _CREDIT, 0)
        self._close_paste(self._deadline)
        book.line, book.before_cr, book.draft, book.pasted = 0, 0, 0, False

    def check_interrupt(self) -> None:
        if self._interruptible and self.book.interrupted():
            raise WaitTimeout("interrupt() discarded it")

    def _fail(self, error: BaseException) -> None:
        """Leave the terminal in order, and raise an error that says what became of the input."""
        if self.touched and self.book.writing:
            with contextlib.suppress(ZmxError):
                self._close_paste(Deadline(0.5))
            self.book.save()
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
        # Its last piece may still be in its socket, and must not land inside our input.
        for _ in range(self.book.unacknowledged // _DAEMON_READ + 2):
            self._reader.ping(self._deadline)
        self.book.unacknowledged = 0
        self._close_paste(self._deadline)
        self.book.writing = False
        self.book.save()

    def _close_paste(self, deadline: Deadline) -> None:
        if self.book.paste_open:
            (reply,) = self._reader.post((Tag.SEND, PASTE_END), PING, deadline=deadline)
            self.book.unproved += len(PASTE_END)
            self.book.pasted = True
            try:
                self._reader.result(reply, deadline)
            finally:
                self.book.paste_open = reply.lost  # a frozen daemon takes it when it thaws
                self.book.save()

    def _send(self, piece: bytes, line: int) -> None:
        book, reader = self.book, self._reader
        before = (self.touched, book.paste_open, book.line)
        after = (inputs.paste_open(piece, book.paste_open), line)
        # The worse of the two is written down first: a frame arrives whole or not at all.
        book.paste_open, book.line = book.paste_open or after[0], max(book.line, line)
        book.unproved += len(piece)
        book.unacknowledged, book.writing, self.touched = len(piece), True, True
        book.pasted |= PASTE_END in piece
        book.save()
        self._on_input()
        try:
            (reply,) = reader.post((Tag.SEND, piece), PING, deadline=self._deadline)
        except ZmxError:
            self.touched, book.paste_open, book.line = before
            book.save()
            raise
        try:
            reader.result(reply, self._deadline)
        finally:
            if not reply.lost:
                book.paste_open, book.line = after
        self.acknowledged += len(piece)
        self._replied, book.unacknowledged = True, 0

    def _make_room(self, least: int) -> int:
        while self.book.unproved + least > _BUDGET:
            self._round()
        return _BUDGET - self.book.unproved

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
                credit = self.book.unproved if unread is None else _CREDIT
                self.book.unproved = max(self.book.unproved - credit, 0)
                return unread is not None
        raise WaitTimeout(f"the program did not read its input in {self._deadline}")

    def _line_ends(self, data: bytes) -> bytes:
        """The bytes that end a line, if lines count. Refuses one that canonical mode would cut."""
        book = self.book
        length = book.before_cr + book.line + len(data)
        if length <= LINE_LIMIT and data.endswith((b"\r", b"\n")):  # safe in any mode
            book.before_cr = length if data.endswith(b"\r") else 0
            return b""
        for _ in self._deadline.within(_MODE_WAIT).polls():
            modes = self._device.modes()
            ends = modes.line_ends if modes and modes.canonical else b""
            book.line += 0 if b"\r" in ends else book.before_cr
            book.before_cr = 0
            if not ends or inputs.lines_fit(data, book.line, ends, LINE_LIMIT):
                return ends
        raise InputRefused(
            f"the terminal is in canonical mode and would cut a line of over {LINE_LIMIT} bytes "
            f"({self.book.line} are already typed): send shorter lines, or wait for a line editor"
        )
