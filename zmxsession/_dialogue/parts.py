"""The parts of one handle, and what needs more than one of them."""

import contextlib
from io import FileIO

from .._daemon.connection import Connection
from .._deadline import Deadline
from .._errors import InputRefused, WaitTimeout
from .._host.device import Device
from .._host.record import Record
from .._host.store import Store, lock, unlock
from .._input import keys
from .._input.queries import Answerer
from .._input.sender import Sender
from .._output.reader import Reader
from .._output.tape import Tape
from .._screen.mirror import Mirror
from .._screen.poller import Poller
from .._values import Size


def encode(text: str | bytes) -> bytes:
    if not isinstance(text, str):
        return bytes(memoryview(text))
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        pass  # its traceback would show the text
    raise InputRefused("the text holds a lone surrogate, which UTF-8 cannot carry: remove it")


class Parts:
    def __init__(self, store: Store, source: Connection | Record, created_at: Size | None) -> None:
        self.store = store
        self.reader = Reader(store, source)
        self.tape = Tape(self.reader, store, created=created_at is not None)
        self.device = Device(self.reader.identity[0], self.reader.proof)
        self.mirror = Mirror(self.reader, self.tape, self.device, created_at)
        self.poller = Poller(self.reader, self.mirror, store.name)
        self.sender = Sender(self.reader, self.device, store)
        self._answerer = Answerer(store, self.reader, self.tape, self.mirror, self.sender)
        if self.tape.generation() is None:
            self.reader.on_output = self._answerer.note
        self.reader.start()

    def close(self) -> None:
        self.reader.stop()
        self.reader.join()
        self.poller.join()
        self._answerer.join()

    def keys(self, names: tuple[str, ...], deadline: Deadline) -> list[bytes]:
        self.reader.check()
        with self.poller.emulator(deadline) as emulator:
            return keys.pressed(names, emulator)

    def dialogue_file(self) -> FileIO:
        self.reader.check()
        return self.store.open(f"dialogue-{self.device.root}")

    def dialogue(self, file: FileIO, deadline: Deadline) -> contextlib.ExitStack:
        """Keep other calls of `run` and `ask` out, whose echo would land in our result."""
        if not lock(file, deadline):
            raise WaitTimeout(f"another run() or ask() went on for all of {deadline}: try again")
        held = contextlib.ExitStack()
        held.callback(unlock, file)
        return held
