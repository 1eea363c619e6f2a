"""ssh's standard input and output, as both ends hand them to execnet."""

import contextlib
import os
import queue
import select
import threading
import time
from collections.abc import Callable
from typing import Any

import execnet
from execnet.gateway_base import get_execmodel

#: The near end says something at least this often, in seconds, and the far end answers.
BEAT = 1.0


class Pipe:
    """Two descriptors that carry execnet's channels. Reading ends after `patience` s of silence.

    A write only joins a queue, which `pump` empties. So no caller blocks on a stalled link, Ctrl-C
    cannot leave half a message, and a finalizer may send.
    """

    execmodel = get_execmodel("thread")

    def __init__(self, reading: int, writing: int, patience: float) -> None:
        self._reading, self._writing, self._patience = reading, writing, patience
        self._poll = select.poll()
        self._poll.register(reading, select.POLLIN)
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._opened = threading.Event()
        self.unread = bytearray()
        self.last_read = self.last_write = time.monotonic()
        self.on_read: Callable[[], object] = lambda: None
        #: Says whether what was read may be passed on. If not, the link is `garbled`, and ends.
        self.check: Callable[[bytes], bool] = lambda _: True
        self.garbled = False
        self.on_end: Callable[[], object] = lambda: None

    def open(self, on_message: Callable[[Any], object]) -> None:
        """Start receiving. `control` is then the one channel that both ends know.

        Both ends are execnet's calling kind of gateway, which refuses every request to execute.
        """
        self.gateway = execnet.Gateway(self, execnet.XSpec("id=zmxsession"))  # type: ignore[arg-type]
        self.control = self.gateway.newchannel()
        self.control.setcallback(on_message)
        self._opened.set()

    def send(self, message: object) -> None:
        """Send on the control channel, unless the link is down. None only shows life."""
        with contextlib.suppress(OSError):
            self.control.send(message)

    def pump(self, beat: float | None) -> None:
        """Write what is queued until the link ends, and a sign of life after `beat` idle s."""
        with contextlib.suppress(OSError):
            while True:
                try:
                    data = memoryview(self._outgoing.get(timeout=beat))
                except queue.Empty:
                    self.send(None)
                    continue
                if not data:
                    return
                while data:
                    data = data[os.write(self._writing, data) :]

    def fill(self, patience: float) -> None:
        """Add to `unread`. Raises TimeoutError after a silence, and EOFError at the end."""
        if not self._poll.poll(patience * 1000):
            raise TimeoutError
        if not (data := os.read(self._reading, 1 << 18)):
            raise EOFError("the link has ended")
        self.unread += data
        self.last_read = time.monotonic()
        self.on_read()

    # execnet calls the rest.

    def read(self, count: int) -> bytes:
        self._opened.wait()
        while len(self.unread) < count:
            self.fill(self._patience)
        data = bytes(self.unread[:count])
        del self.unread[:count]
        if not self.check(data):
            self.garbled = True
            raise EOFError("the link is garbled")
        return data

    def write(self, data: bytes) -> None:
        self.last_write = time.monotonic()
        self._outgoing.put(data)

    def close_read(self) -> None:
        self.on_end()

    def close_write(self) -> None:
        self._outgoing.put(b"")
