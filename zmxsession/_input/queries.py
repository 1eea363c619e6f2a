"""Answering cursor-position queries while no terminal is attached: some programs quit without."""

import contextlib
import threading

from .._deadline import Deadline
from .._errors import ZmxError
from .._host.store import Store
from .._output.reader import Reader
from .._screen import screens
from .._screen.poller import Poller
from .sender import Sender

_PASSING = 0.3  # a client that stays this long is no probe or listing
_PATIENCE = 5.0
_MOST_WAITING = 1000


class Answerer:
    """Has a thread while queries are waiting. Its state is guarded by the reader's lock."""

    def __init__(self, store: Store, reader: Reader, poller: Poller, sender: Sender) -> None:
        self._store, self._reader, self._poller, self._sender = store, reader, poller, sender
        self._waiting: list[int] = []  # the offset behind each query
        self._thread: threading.Thread | None = None
        self._running = False

    def note(self, offsets: list[int]) -> None:
        self._waiting += offsets[: _MOST_WAITING - len(self._waiting)]
        if not self._running:
            self._running = True
            name = f"zmxsession-answerer-{self._store.name}"
            self._thread = threading.Thread(target=self._run, name=name, daemon=True)
            self._thread.start()

    def join(self) -> None:
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    def _run(self) -> None:
        while True:
            with self._reader.lock:
                offsets, self._waiting = self._waiting, []
                self._running = bool(offsets)
            if not offsets:
                return
            deadline = Deadline(_PATIENCE)
            with contextlib.suppress(ZmxError, OSError):
                if self._is_our_turn(deadline):
                    self._answer(offsets, deadline)

    def _is_our_turn(self, deadline: Deadline) -> bool:
        """The oldest handle answers: it has seen every query that the others have."""
        assert self._reader.presence
        oldest = min(self._store.handles(), default=None) == self._reader.presence.kind
        return oldest and any(
            not self._reader.others(deadline) for _ in Deadline(_PASSING).polls(0.05)
        )

    def _answer(self, offsets: list[int], deadline: Deadline) -> None:
        screen = self._poller.screen(deadline, since=deadline.began)
        answers = b""
        for offset in offsets:
            # A program that placed the cursor to ask may have moved it on since, as vim does.
            placed = screens.placed_cursor(self._reader.recent(offset, 128), screen.size)
            row, column = placed or screen.cursor
            answers += b"\x1b[%d;%dR" % (row + 1, column + 1)
        self._sender.answer(answers, deadline)
