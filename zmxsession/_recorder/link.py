"""The recorder's connection to the daemon: one more client, which never leads."""

import contextlib
import fcntl
from collections import deque
from collections.abc import Callable
from io import FileIO

from .._daemon import locate
from .._daemon.connection import Connection, DaemonDead, LinkLost
from .._daemon.dial import redial
from .._deadline import Deadline
from .._errors import SessionNotFound, ZmxError
from .._host.store import Store
from .._protocol import frames, labels
from .._protocol.frames import Frame, Info, Tag

OnReply = Callable[[bytes], object]

_PROBE_WAIT = 1.0  # for a daemon that has just replied


class Link:
    """Hands on output and replies in their order, and connects again when it is dropped.

    The launcher has greeted the daemon on `connection`. `state_file` is locked while connected.
    """

    def __init__(self, store: Store, connection: Connection, state_file: FileIO) -> None:
        for_ever = Deadline(None)  # the launcher has seen the first reply arrive
        self._store = store
        self._state_file = state_file
        self._asked: deque[tuple[tuple[Frame, ...], OnReply]] = deque()
        self.dialect = connection.dialect
        self.labels = labels.decode(connection.take(Tag.LABEL_DATA, for_ever, unknown_is_fine=True))
        self.identity = Info(self.dialect, connection.take(Tag.INFO, for_ever)).identity
        self.root = self.identity[0]  # this process
        #: None once the daemon has gone.
        self.connection: Connection | None = connection
        self.crashed = False

    @property
    def awaits_reply(self) -> bool:
        return bool(self._asked)

    def ask(self, *outgoing: Frame, then: OnReply, again: bool = True) -> None:
        """Send frames of which the last has a reply. With `again`, they outlast a reconnect."""
        self._asked.append((outgoing if again else outgoing[-1:], then))
        self._send(outgoing)

    def receive(self, on_output: Callable[[bytes], object], on_gap: Callable[[], object]) -> None:
        assert self.connection
        try:
            received = self.connection.receive(0) or ()
        except LinkLost:
            self._reconnect(on_gap)
            return
        output: list[bytes] = []
        for tag, payload in received:
            if tag == Tag.OUTPUT:
                output.append(payload)
            elif tag in frames.REPLIES and self._asked:
                on_output(b"".join(output))
                output.clear()
                self._asked.popleft()[1](payload)
        on_output(b"".join(output))

    def probe_lead(self, size: tuple[int, int]) -> None:
        """Set the terminal's present size again. Its pixels then show whether anybody leads."""
        deadline = Deadline(_PROBE_WAIT)
        with (
            contextlib.suppress(ZmxError),
            redial(self._store.socket, self.identity, deadline, self.dialect) as connection,
        ):
            connection.send_last(*frames.resize_request(size, was_led=True), deadline=deadline)

    def _send(self, outgoing: tuple[Frame, ...]) -> None:
        if self.connection:
            try:
                self.connection.send(*outgoing)
            except LinkLost:  # half a frame may have gone out; the next read connects again
                self.connection.hang_up()

    def _reconnect(self, on_gap: Callable[[], object]) -> None:
        assert self.connection
        self.connection.close()
        self.connection = None
        fcntl.flock(self._state_file, fcntl.LOCK_UN)
        try:
            self.connection = locate.rejoin(self._store, self.identity, Deadline(None))
        except SessionNotFound as error:
            self.crashed = isinstance(error, DaemonDead)  # one that is told to end unlinks first
            return
        finally:
            with contextlib.suppress(OSError):
                fcntl.flock(self._state_file, fcntl.LOCK_EX)
        unanswered, self._asked = self._asked, deque()
        on_gap()
        for outgoing, then in unanswered:
            self.ask(*outgoing, then=then)
