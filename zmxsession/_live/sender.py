"""The sender: each input arrives whole and in order, or the call raises.

zmx silently drops what does not fit its 256 KiB queue, and nothing shows how full that is. So
senders share an upper bound on it, which grows with each byte sent and is kept under `_BUDGET`.

The bound falls by `_CREDIT` for each *round*: a reply from the daemon, then a look at the
terminal that finds no unread input. In any two rounds the daemon goes through its whole loop,
and so either empties its queue or fills the terminal, which the program then empties. A terminal
holds at least twice `_CREDIT`.
"""

import contextlib
import sys
import time
from collections.abc import Iterator

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, SessionExited, WaitTimeout, ZmxError
from .._pure import inputs
from .._pure.frames import PING, Tag
from .._pure.keys import PASTE_END
from .._system import ledger
from .._system.device import LINE_LIMIT, Device
from .._system.ledger import Ledger
from .._system.store import Store
from .reader import Reader

INPUT_LIMIT = 16 << 20
BLIND_LIMIT = 64 << 10  # where the terminal cannot be inspected, so input cannot be paced

_BUDGET = 192 << 10  # the rest of the queue is for a person's typing and the daemon's answers
_CREDIT = 4000 if sys.platform == "linux" else 500
_PIECE = 32 << 10
_DAEMON_READ = 4096  # what the daemon takes from one client in one loop
_MODE_WAIT = 1.0  # for a program to leave canonical mode
_DOUBLE_PRESS = 0.55  # some tools quit on two Ctrl-Cs closer than this


class Turn:
    """The right to send, held against every thread and process."""

    def __init__(self, reader: Reader, device: Device, book: Ledger, deadline: Deadline) -> None:
        self._reader = reader
        self._device = device
        self.book = book
        self._deadline = deadline
        self._replied = False  # the daemon has replied since the last round
        self._interruptible = True
        self.acknowledged = 0
        self.touched = False  # whether any input may have gone out

    def write(self, data: bytes) -> None:
        book = self.book
        if len(data) > INPUT_LIMIT or (len(data) > BLIND_LIMIT and self._device.unread() is None):
            raise InputRefused(
                f"{len(data)} bytes is over the limit for one input ({INPUT_LIMIT}, or "
                f"{BLIND_LIMIT} where the terminal cannot be inspected): send it in parts"
            )
        line = self._line_after(data)
        book.pasted = False
        at = 0
        while at < len(data):
            room = self._make_room(min(len(data) - at, _CREDIT // 2))
            piece = inputs.cut(data, at, min(room, _PIECE))
            at += len(piece)
            self._send(piece, line, last=at == len(data))

    def drain(self) -> None:
        """Return when the program has read all that was sent, as far as the terminal shows."""
        self.book.unproved += 2 * _CREDIT  # for what has left the queue but is not yet in view
        while self.book.unproved and self._round():
            pass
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
        book.line = 0
        self.close_paste(self._deadline)

    def recover(self) -> None:
        """Clear up after a sender that failed or died in the middle of an input."""
        # Its last piece may still be in its socket, and must not land inside our input.
        for _ in range(self.book.unacknowledged // _DAEMON_READ + 2):
            self._reader.ping(self._deadline)
        self.book.unacknowledged = 0
        self.close_paste(self._deadline)
        self.book.writing = False
        self.book.save()

    def close_paste(self, deadline: Deadline) -> None:
        if self.book.paste_open:
            (reply,) = self._reader.post((Tag.SEND, PASTE_END), PING, deadline=deadline)
            self.book.unproved += len(PASTE_END)
            try:
                self._reader.result(reply, deadline)
            finally:
                self.book.paste_open = reply.lost  # a frozen daemon takes it when it thaws
                self.book.save()

    def check_interrupt(self) -> None:
        if self._interruptible and self.book.interrupted():
            raise WaitTimeout("interrupt() discarded it")

    def _send(self, piece: bytes, line: int, *, last: bool) -> None:
        book = self.book
        was_open, touched = book.paste_open, self.touched
        is_open = inputs.paste_open(piece, was_open)
        # Written down first, as the worst case: a frame arrives whole or not at all.
        book.unproved += len(piece)
        book.unacknowledged, book.writing, book.paste_open = len(piece), True, was_open or is_open
        book.line = max(book.line, line)
        book.save()
        self.touched = True
        try:
            (reply,) = self._reader.post((Tag.SEND, piece), PING, deadline=self._deadline)
        except ZmxError:
            self.touched, book.paste_open = touched, was_open
            book.save()
            raise
        try:
            self._reader.result(reply, self._deadline)
        finally:
            if not reply.lost:
                book.paste_open = is_open
        self.acknowledged += len(piece)
        self._replied = True
        book.pasted |= PASTE_END in piece
        book.unacknowledged = 0
        if last:
            book.writing, book.line = False, line
            book.save()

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

    def _line_after(self, data: bytes) -> int:
        """Refuse a line that canonical mode would cut; return the unfinished line's length."""
        if self.book.line + len(data) <= LINE_LIMIT and data.endswith((b"\r", b"\n")):
            return 0
        for _ in self._deadline.within(_MODE_WAIT).polls():
            modes = self._device.modes()
            if not modes or not modes.canonical:
                return 0
            line = inputs.unfinished_line(data, self.book.line, modes.line_ends, LINE_LIMIT)
            if line is not None:
                return line
        raise InputRefused(
            f"the terminal is in canonical mode and would cut a line of over {LINE_LIMIT} bytes "
            f"({self.book.line} are already typed): send shorter lines, or wait for a line editor"
        )


class Sender:
    def __init__(self, reader: Reader, device: Device, store: Store) -> None:
        self._reader = reader
        self._device = device
        self._store = store
        #: When this handle's last input was acknowledged, and how much output came before it.
        self.last_input: tuple[float, int] | None = None

    def send(self, data: bytes, deadline: Deadline) -> None:
        with self.turn(deadline) as turn:
            turn.write(data)
            if turn.book.draft and inputs.ends_draft(data):
                turn.book.draft = 0
                turn.book.save()

    def answer(self, data: bytes, deadline: Deadline) -> None:
        """Send a terminal's answer, also while a dialogue waits for the program that asked."""
        for _ in deadline.polls():
            if book := ledger.hold(self._store, self._device.root, Deadline(0)):
                with self._using(book, deadline) as turn:
                    return turn.write(data)
            with contextlib.closing(self.peek()) as book:
                if book.draft and not book.writing:
                    self._reader.post((Tag.SEND, data), deadline=deadline)
                    return None
        return None

    def interrupt(self, deadline: Deadline) -> None:
        try:
            self._interrupt(deadline)
        except DeliveryUnknown:
            if deadline.left < _DOUBLE_PRESS:
                raise
            time.sleep(_DOUBLE_PRESS)
            try:
                self._interrupt(deadline)
            except SessionExited:
                pass  # so the first one arrived
            except InputRefused as error:
                raise DeliveryUnknown(f"Ctrl-C may not have arrived: {error}") from None

    def peek(self) -> Ledger:
        self._reader.check()
        return ledger.peek(self._store, self._device.root)

    @contextlib.contextmanager
    def turn(self, deadline: Deadline) -> Iterator[Turn]:
        self._reader.check()
        book = ledger.hold(self._store, self._device.root, deadline)
        if book is None:
            raise InputRefused(f"another input was being sent for all of {deadline}: try again")
        offset = self._reader.output.end
        with self._using(book, deadline) as turn:
            yield turn
        self.last_input = (time.monotonic(), offset)

    def _interrupt(self, deadline: Deadline) -> None:
        with contextlib.closing(self.peek()) as shared:
            for _ in deadline.polls():
                shared.signal_interrupt()  # makes a stalled sender give up its turn
                if book := ledger.hold(self._store, self._device.root, Deadline(0)):
                    break
            else:
                raise InputRefused(f"another sender kept its turn for {deadline}: try again")
        offset = self._reader.output.end
        with self._using(book, deadline) as turn:
            turn.discard()
            modes = self._device.modes()
            book.draft = 0
            turn.write(modes.interrupt if modes else b"\x03")
        self.last_input = (time.monotonic(), offset)

    @contextlib.contextmanager
    def _using(self, book: Ledger, deadline: Deadline) -> Iterator[Turn]:
        turn = Turn(self._reader, self._device, book, deadline)
        try:
            if book.writing:
                turn.recover()
            yield turn
        except BaseException as error:
            if turn.touched and book.writing:
                with contextlib.suppress(ZmxError):
                    turn.close_paste(Deadline(0.5))
                book.save()
            if turn.touched and isinstance(error, ZmxError) and type(error) is not DeliveryUnknown:
                raise DeliveryUnknown(
                    f"the input may be incomplete ({turn.acknowledged} bytes were acknowledged): "
                    f"{error}; look at the screen before you send it again",
                    turn.acknowledged,
                ) from None
            if isinstance(error, WaitTimeout):
                raise InputRefused(f"nothing was sent: {error}") from None
            raise
        finally:
            book.close()
