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
from .._output import escapes
from .._output.reader import Reader
from .._screen.poller import Poller


def encode(text: str | bytes) -> bytes:
    if not isinstance(text, str):
        return bytes(memoryview(text))
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        pass  # its traceback would show the text
    raise InputRefused("the text holds a lone surrogate, which UTF-8 cannot carry: remove it")


class Parts:
    def __init__(self, store: Store, source: Connection | Record, *, created: bool) -> None:
        self.store = store
        self.reader = Reader(store, source)
        self.device = Device(self.reader.identity[0], self.reader.proof)
        self.poller = Poller(self.reader, self.device)
        self.sender = Sender(self.reader, self.device, store)
        self._answerer = Answerer(store, self.reader, self.poller, self.sender)
        if created:
            self.reader.scanner.feed(b"\x1bc")  # a new terminal's modes are known
        self.reader.on_queries = self._answerer.note
        self.reader.start()

    def close(self) -> None:
        self.reader.stop()
        self.reader.join()
        self._answerer.join()

    def mode(self, number: int, deadline: Deadline) -> bool:
        """Whether the program has set a private mode, perhaps before we connected."""
        self.reader.check()
        scanner = self.reader.scanner
        if number not in scanner.modes:
            captured = escapes.modes_in(self.poller.capture(deadline).vt)
            # A change that the scanner has seen meanwhile is at least as new as the capture.
            scanner.modes.setdefault(number, captured.get(number, False))
        return scanner.modes.get(number, False)

    def keys(self, names: tuple[str, ...], deadline: Deadline) -> bytes:
        normal, application = (b"".join(keys.encode(n, on) for n in names) for on in (False, True))
        if normal != application and self.mode(escapes.CURSOR_KEYS, deadline):
            return application
        return normal

    def pasted(self, text: str, deadline: Deadline) -> bytes:
        data = encode(keys.as_text(text))
        if self.mode(escapes.BRACKETED_PASTE, deadline):
            return keys.PASTE_START + data + keys.PASTE_END
        return data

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
