"""Answering cursor-position queries where there is no recorder: some programs quit without."""

import contextlib
import re
import threading

from .._deadline import Deadline
from .._errors import ZmxError
from .._host.store import Store
from .._log import logger
from .._output.reader import Reader
from .._output.tape import Tape
from .._screen.mirror import Mirror
from .sender import Sender

_log = logger(__name__)
_QUERY = b"\x1b[6n"
_PASSING = 0.3  # a client that stays this long is no probe or listing
_PATIENCE = 5.0  # for answering one batch of queries
_MOST_WAITING = 1000


class Answerer:
    """Has a thread while queries are waiting. Its state is guarded by the reader's lock."""

    def __init__(
        self, store: Store, reader: Reader, tape: Tape, mirror: Mirror, sender: Sender
    ) -> None:
        self._store, self._reader, self._sender = store, reader, sender
        self._tape, self._mirror = tape, mirror
        self._waiting: list[int] = []  # the offset behind each query
        self._thread: threading.Thread | None = None
        self._running = False

    def note(self, data: bytes) -> None:
        """Look for queries in the output that has just been added to the tape."""
        end = self._tape.end
        data = self._tape.recent(end, len(data) + len(_QUERY) - 1)
        offsets = [end - len(data) + found.end() for found in re.finditer(re.escape(_QUERY), data)]
        self._waiting += offsets[: _MOST_WAITING - len(self._waiting)]
        if offsets and not self._running:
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
                    _log.debug("no recorder is there, so this handle answers the cursor's position")
                    self._answer(offsets, deadline)

    def _is_our_turn(self, deadline: Deadline) -> bool:
        """The oldest handle answers: it has seen every query that the others have."""
        assert self._reader.presence
        oldest = min(self._store.handles(), default=None) == self._reader.presence.kind
        return oldest and any(
            not self._reader.others(deadline) for _ in Deadline(_PASSING).polls(0.05)
        )

    def _answer(self, offsets: list[int], deadline: Deadline) -> None:
        answers = b""
        for offset in offsets:
            with self._mirror.emulator(deadline, until=offset) as emulator:
                answers += b"\x1b[%d;%dR" % tuple(number + 1 for number in emulator.cursor)
        self._sender.answer(answers, deadline)
