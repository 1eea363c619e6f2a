"""The sender: gives out turns, so that whole inputs never interleave."""

import contextlib
from collections.abc import Sequence
from io import FileIO

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, SessionExited, ZmxError
from .._host.device import Device
from .._host.store import Store, try_lock
from .._log import logger
from .._output.reader import Reader
from .._protocol.frames import Tag
from . import payload
from .keys import CTRL_C, DOUBLE_PRESS, ESCAPE
from .ledger import Ledger, signal_interrupt
from .turn import LastInput, Turn, take

_log = logger(__name__)
_DRAW_WAIT = 0.05  # for a program that may be a line editor to finish drawing its prompt
_LOADED_WAIT = 1.0  # for the daemon, or one that surely is a line editor, to get the processor


class Sender:
    """To send: `with sender.file() as file, sender.turn(file, deadline) as turn`.

    The file has a `with` of its own because that one runs no Python code. So wherever Ctrl-C
    strikes, the file is closed, and its lock is released.
    """

    def __init__(self, reader: Reader, device: Device, store: Store) -> None:
        self._reader = reader
        self._device = device
        self._store = store
        self._kind = f"input-{device.root}"
        self.last_input = LastInput()

    def file(self) -> FileIO:
        self._reader.check()
        return self._store.open(self._kind)

    def turn(self, file: FileIO, deadline: Deadline) -> Turn:
        take(file, self._reader, deadline)
        return Turn(self._reader, self._device, file, deadline, self.last_input, self._pieces)

    def _pieces(self) -> FileIO:
        return self._store.open(f"pieces-{self._device.root}")

    def ledger(self) -> Ledger:
        with self.file() as file:
            return Ledger(file)

    def send(self, data: bytes, deadline: Deadline) -> None:
        if data in CTRL_C:
            self.await_drawing()
        with self.file() as file, self.turn(file, deadline) as turn:
            _write_raw(turn, data)

    def press(self, keys: Sequence[bytes], deadline: Deadline) -> None:
        """Send keys as one input, in which each Escape stays a key of its own."""
        if ESCAPE not in keys:
            self.send(b"".join(keys), deadline)
            return
        with self.file() as file, self.turn(file, deadline) as turn:
            for key in keys:
                if key == ESCAPE:
                    turn.press_escape()
                else:
                    _write_raw(turn, key)

    def answer(self, data: bytes, deadline: Deadline) -> None:
        """Send a terminal's answer, also while a dialogue waits for the program that asked."""
        with self.file() as file:
            for _ in deadline.polls():
                if try_lock(file):
                    with Turn(
                        self._reader, self._device, file, deadline, LastInput(), self._pieces
                    ) as turn:
                        turn.write(data)
                    return
                if (ledger := Ledger(file)).draft_lines and not ledger.writing:
                    self._reader.post((Tag.SEND, data), deadline=deadline)
                    return

    def interrupt(self, deadline: Deadline) -> None:
        try:
            self._interrupt(deadline)
        except DeliveryUnknown:
            if deadline.left < DOUBLE_PRESS:
                raise
            _log.debug("Ctrl-C may not have arrived, so it is pressed once more")
            self._reader.wait(lambda: self._reader.closed, Deadline(DOUBLE_PRESS))
            try:
                with contextlib.suppress(SessionExited):  # so the first one did arrive
                    self._interrupt(deadline)
            except InputRefused as error:
                raise DeliveryUnknown(f"Ctrl-C may not have arrived: {error}") from None

    def await_drawing(self) -> None:
        """Call before a signal: a line editor that is still drawing its prompt misses one."""
        modes = self._device.modes()
        self._device.await_sleep(Deadline(_LOADED_WAIT if modes and modes.quotes else _DRAW_WAIT))

    def _interrupt(self, deadline: Deadline) -> None:
        with self.file() as file:
            for _ in deadline.polls():
                self._reader.check()
                signal_interrupt(file)  # makes a stalled sender give up its turn
                if try_lock(file):
                    break
            with self.turn(file, deadline) as turn:
                turn.discard()
                self.await_drawing()
                modes = self._device.modes()
                turn.write(modes.interrupt if modes else b"\x03")
                # bash loses a key that arrives while it is handling the signal.
                with contextlib.suppress(ZmxError):
                    self._reader.sync(deadline.within(_LOADED_WAIT))
                    self._device.unread()  # makes the terminal act on the key now
                    self.await_drawing()


def _write_raw(turn: Turn, data: bytes) -> None:
    turn.write(data)
    if turn.ledger.draft_lines and payload.ends_draft(data):
        turn.ledger.draft_gone()
