"""The history poller: a thread that keeps the screen fresh for all who are watching it.

It runs while somebody watches, and a moment longer. It takes each screen once, outside the
reader's lock, and pauses in a flood so that watching does not slow the program down.
"""

import contextlib
import threading
import time
from collections.abc import Iterator

from .._daemon.connection import LinkLost
from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout, ZmxError
from .._log import logger
from .._output.reader import Reader
from .._protocol import frames
from .emulator import Emulator
from .mirror import Mirror
from .screen import Screen

_log = logger(__name__)

_TRUSTED = 0.25  # how long after a reply the connection is taken to have all the output
_LEAST_WAIT = 1.0  # for a first screen, however short the timeout
_QUIET_LOOKS = (0.25, 1.5)  # the least and most seconds between looks for a resize, which is silent
_ALONE = 0.002  # a watcher looks for itself at first: a prompt answer then needs no other thread
_LINGER = 0.25  # starting a thread for each of many short waits would cost more than they do
_FLOOD = 16 << 10  # so much output between two screens
_FLOOD_PAUSE, _LONGEST_PAUSE = 0.02, 0.25
_PAUSE_FACTOR = 12  # after slow work, the others get this many times as long
_ATTEMPT = 5.0  # the timeout for one screen; after it, the thread tries again
_SCROLLBACK = 1 << 20  # more rows than any daemon keeps


class Poller:
    """The reader's lock guards `_thread` and `_latest`, and is held to add to `_watchers`.

    `_history` and `_history_after` are each replaced in one step, so they need no lock.
    """

    def __init__(self, reader: Reader, mirror: Mirror, name: str) -> None:
        self._reader, self._mirror, self._name = reader, mirror, name
        self._watchers: set[object] = set()
        self._thread: threading.Thread | None = None
        self._latest: tuple[float, Screen | None] = (0.0, None)  # with when it was asked for
        self._history: tuple[int, str] = (-1, "")  # the plain history, and the offset that it is of
        self._history_after = 0.0
        self.emulator, self.size = mirror.emulator, mirror.size

    def join(self) -> None:
        if thread := self._thread:
            thread.join()

    def screen(self, deadline: Deadline, *, fresh: bool = False) -> Screen:
        """With `fresh`, it holds all that the daemon has read by the time of this call."""
        if fresh or time.monotonic() > self._reader.replied + _TRUSTED:
            with contextlib.suppress(SessionExited):
                self._reader.ping(deadline)
        return self._mirror.screen(deadline, anew=fresh)

    def watch(self, deadline: Deadline) -> Iterator[Screen]:
        """The screen now, and whenever it has changed, up to the deadline or the end."""
        reader, since = self._reader, time.monotonic()
        over, offset = reader.over, reader.output.end
        shown = self.screen(deadline.at_least(_LEAST_WAIT))
        yield shown

        alone = deadline.within(_ALONE)
        with contextlib.suppress(WaitTimeout):  # a slow screen is left to the thread
            while not over and not alone.expired and reader.wait_for_output(offset, alone):
                is_last, offset = reader.over, reader.output.end
                screen, over = self._mirror.screen(deadline.at_least(_LEAST_WAIT)), is_last
                if screen is not shown:
                    yield (shown := screen)

        def has_news() -> bool:
            began, latest = self._latest
            return reader.over or (began >= since and latest is not shown)

        try:
            self._enlist(has_news)
            while not over and not deadline.expired and reader.wait(has_news, deadline):
                if over := reader.over:
                    shown = self._mirror.screen(deadline.at_least(_LEAST_WAIT))
                else:
                    since, latest = self._latest
                    shown = latest or shown
                yield shown
        finally:
            self._watchers.discard(has_news)

    def history(self, format: str, deadline: Deadline) -> bytes:
        try:
            return self._reader.request(frames.history_request(format), deadline)
        except SessionExited:
            ended = self._reader.final(deadline)
        if (stored := ended.get(format)) is not None:
            return stored
        if (vt := ended.get("vt")) is None:
            raise SessionExited("the program ended, and its history was not kept")
        emulator = Emulator(ended.size, scrollback=_SCROLLBACK)
        emulator.feed(vt)
        return emulator.history(frames.FORMATS[format])

    def shared_history(self, deadline: Deadline) -> tuple[int, str]:
        """An offset and the plain history there, which followers share until more is printed."""
        reader = self._reader
        while self._history[0] < reader.output.end or reader.over:
            began = time.monotonic()
            try:
                (reply,) = reader.post(frames.history_request("plain"), deadline=deadline)
                text = reader.result(reply, deadline).decode(errors="replace")
            except LinkLost:
                continue
            except SessionExited:
                return reader.output.end, self.history("plain", deadline).decode(errors="replace")
            # The daemon serves nobody while it writes its history out.
            self._history_after = time.monotonic() + _pause(time.monotonic() - began)
            self._history = (reply.offset, text)
            return reply.offset, text
        return self._history

    def history_pause(self) -> float:
        """How long those who follow the history should leave the daemon alone."""
        return max(0.0, self._history_after - time.monotonic())

    def forget_history(self) -> None:
        """A resize has wrapped it anew."""
        self._history = (-1, "")

    def _enlist(self, watcher: object) -> None:
        with self._reader.lock:
            self._watchers.add(watcher)
            self._latest = (0.0, None)  # so the thread looks again, for this watcher's sake
            if self._thread is None and not self._reader.over:
                name = f"zmxsession-poller-{self._name}"
                self._thread = threading.Thread(target=self._run, name=name, daemon=True)
                self._thread.start()
            self._reader.wake()

    def _run(self) -> None:
        reader = self._reader
        _log.debug("the poller of %r starts", self._name)
        try:
            while not reader.over:
                self._poll()
                reader.wait(lambda: self._watchers or reader.over, Deadline(_LINGER))
                with reader.lock:
                    if not self._watchers:
                        self._thread = None
                        return
        finally:
            with reader.lock:
                if self._thread is threading.current_thread():
                    self._thread = None

    def _poll(self) -> None:
        reader = self._reader
        offset, changed = reader.output.end, time.monotonic()
        while self._watchers and not reader.over:
            began, before, offset = time.monotonic(), offset, reader.output.end
            screen = None
            with contextlib.suppress(ZmxError, OSError):  # the watchers have their own timeouts
                screen = self._mirror.screen(Deadline(_ATTEMPT))
            with reader.lock:
                self._latest = (began, screen) if screen else (0.0, self._mirror.last)
                reader.wake()
            if offset - before > _FLOOD or not screen:
                pause = max(_pause(time.monotonic() - began), _FLOOD_PAUSE)
                reader.wait(lambda: reader.over, Deadline(pause))
            quiet = min(max(time.monotonic() - changed, _QUIET_LOOKS[0]), _QUIET_LOOKS[1])
            if reader.wait(lambda seen=offset: self._is_due(seen), Deadline(quiet)):  # type: ignore[misc]
                changed = time.monotonic()

    def _is_due(self, offset: int) -> bool:
        reader = self._reader
        return reader.output.end > offset or reader.over or self._latest[1] is None


def _pause(cost: float) -> float:
    return min(cost * _PAUSE_FACTOR, _LONGEST_PAUSE)
