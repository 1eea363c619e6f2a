"""The tail reader: a thread that drains the session's connection, and makes it again."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable

from .._daemon import dial, locate
from .._daemon.connection import Connection, DaemonDead, LinkLost
from .._deadline import Deadline
from .._errors import (
    SessionExited,
    SessionNotFound,
    SessionUnreachable,
    WaitTimeout,
    ZmxError,
)
from .._host import record
from .._host.lock import Lock
from .._host.store import Presence, Store
from .._protocol import frames
from .._protocol.frames import PING, Frame, Info, Tag
from .._protocol.markers import exit_marker
from .._values import ExitStatus
from .escapes import ModeScanner
from .output import OutputLog

_MARKER_WAIT = 0.05  # how long output that may be half an exit marker is held back
_FLOOD, _GATHER = 16 << 10, 0.0007  # so many bytes within a few such pauses are a flood
_RECORD_WAIT = 10.0  # for the launcher to append the final history


def status_of(ended: record.Record) -> ExitStatus:
    code = ended.returncode
    return ExitStatus(code, None) if code >= 0 else ExitStatus(None, -code)


class Reply:
    """The answer to a request. It reflects exactly the output before `offset`."""

    __slots__ = ("lost", "offset", "payload", "tag")

    def __init__(self, tag: int) -> None:
        self.tag = tag
        self.payload: bytes | None = None
        self.offset = 0
        self.lost = False


class Reader:
    """Owns the connection. `lock` guards all state here, and `wait` awaits a change to it."""

    def __init__(self, store: Store, source: Connection | record.Record) -> None:
        self.lock = Lock()
        self._waiters: dict[threading.Lock, Callable[[], object]] = {}
        self._store = store
        self._link: Connection | None = None
        self._pending: deque[Reply] = deque()
        self._life = Deadline(None)
        self._process = os.getpid()
        self._thread = threading.Thread(
            target=self._run, args=(source,), name=f"zmxsession-reader-{store.name}", daemon=True
        )

        self.scanner = ModeScanner()
        self.on_queries: Callable[[list[int]], None] = lambda _: None
        self.presence: Presence | None = None

        self.status: ExitStatus | None = None  # once the program has ended
        self.ended: float | None = None  # when this handle last knew it alive, by the wall clock
        self.record: record.Record | None = None
        self._error: ZmxError | None = None  # why no request can be made any more
        self._done = False  # the thread has nothing left to do

        self.proof = source.proof
        if isinstance(source, Connection):
            self.identity, self.dialect = source.info.identity, source.dialect
            self._link = source
            self.presence = Presence(store)
        else:
            self.identity, self.dialect = source.identity, frames.Dialect.OLD
            self._finish(source)
        self.output = OutputLog(exit_marker(self.identity[0]))

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Begin to close. Safe in a finalizer, and harmless in a forked child."""
        if os.getpid() == self._process:
            self._life.cancel()
            self.ended = self.ended or time.time()
            self._fail(SessionUnreachable("this handle is closed: connect again"))
            if self.presence:
                self.presence.withdraw()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join()

    @property
    def closed(self) -> bool:
        return self._life.expired

    @property
    def over(self) -> bool:
        """Whether no more output will come."""
        return self._error is not None

    def check(self) -> None:
        if self._error:
            raise type(self._error)(*self._error.args)

    def wait(self, ready: Callable[[], object], deadline: Deadline) -> bool:
        """Wait for `ready()`, without holding the lock. Returns False on a timeout.

        This is no threading.Condition, whose lock a Ctrl-C at the wrong moment leaves released.
        """
        while not ready():
            if deadline.expired:
                return False
            self._check_process()
            waiter = threading.Lock()
            waiter.acquire()
            with self.lock:
                if ready():
                    break
                self._waiters[waiter] = ready
            if not waiter.acquire(timeout=deadline.left):
                with self.lock:
                    self._waiters.pop(waiter, None)
        return True

    def wait_for_output(self, offset: int, deadline: Deadline) -> bool:
        """Wait for output past `offset`, or the end. Returns False on a timeout."""
        return self.wait(lambda: self.output.end > offset or self._error, deadline)

    def final(self, deadline: Deadline) -> record.Record:
        """The whole exit record of a session that is over."""
        if not self.record:
            self.check()
        if not self.wait(lambda: self._done, deadline):
            raise WaitTimeout(f"the final history was not written in {deadline}: try again")
        assert self.record
        return self.record

    def read(self, offset: int, most: int) -> tuple[bytes | None, int]:
        with self.lock:
            return self.output.after(offset, most)

    def recent(self, end: int, most: int) -> bytes:
        with self.lock:
            return self.output.before(end, most)

    def await_link(self, deadline: Deadline) -> None:
        if not self._link and not self.wait(lambda: self._link or self._error, deadline):
            raise self._silence(deadline)
        self.check()

    def post(self, *outgoing: Frame, deadline: Deadline) -> list[Reply]:
        """Write frames, with a Reply for each that has one. If this raises, none was written."""
        while (replies := self.try_post(*outgoing)) is None:
            self.await_link(deadline)
        return replies

    def try_post(self, *outgoing: Frame) -> list[Reply] | None:
        """As `post`, but None if there is no connection just now."""
        self._check_process()
        data = frames.encode(self.dialect, *outgoing)
        replies = [Reply(frames.REPLY_TO[tag]) for tag, _ in outgoing if tag in frames.REPLY_TO]
        with self.lock:
            if not self._link:
                return None
            written = -1
            try:
                self._pending += replies
                written = self._link.write(data)
            finally:
                if written < len(data):  # half a frame, or Ctrl-C: the stream is out of step
                    self._drop()
        return replies if written else None

    def result(self, reply: Reply, deadline: Deadline) -> bytes:
        if not self.wait(lambda: reply.payload is not None or reply.lost, deadline):
            raise self._silence(deadline)
        if reply.payload is None:
            self.check()
            raise LinkLost
        return reply.payload

    def request(self, frame: Frame, deadline: Deadline) -> bytes:
        """Ask something that is safe to ask again if the connection drops."""
        while True:
            with contextlib.suppress(LinkLost):
                return self.result(self.post(frame, deadline=deadline)[0], deadline)

    def ping(self, deadline: Deadline) -> Info:
        return Info(self.dialect, self.request(PING, deadline))

    def sync(self, deadline: Deadline) -> Info:
        """Return after the daemon has gone once through its whole loop, begun after this call."""
        self.ping(deadline)
        return self.ping(deadline)

    def others(self, deadline: Deadline) -> int:
        """How many clients are not this library's handles."""
        before = self._store.handles()
        clients = self.sync(deadline).clients + 1
        return max(clients - max(len(before & self._store.handles()), 1), 0)

    def _check_process(self) -> None:
        if os.getpid() != self._process:
            raise SessionUnreachable(
                "this handle belongs to the process that forked: connect again"
            )

    def _silence(self, deadline: Deadline) -> WaitTimeout:
        return WaitTimeout(
            f"the daemon of session {self._store.name!r} did not answer in {deadline}; "
            "it may be stopped or busy: try again, or run `zmxsession doctor`"
        )

    def _wake(self) -> None:
        for waiter, ready in tuple(self._waiters.items()):
            if ready() and self._waiters.pop(waiter, None):
                waiter.release()

    def _drop(self) -> None:
        with self.lock:
            if self._link:
                self._link.hang_up()
            self._link = None
            for reply in self._pending:
                reply.lost = True
            self._pending.clear()
            self._wake()

    def _fail(self, error: ZmxError) -> None:
        with self.lock:
            self._error = self._error or error
            self._drop()

    def _finish(self, ended: record.Record | None) -> None:
        status = status_of(ended) if ended else ExitStatus()
        how = "" if status.code is None else f" with code {status.code}"
        how += "" if status.signal is None else f" by signal {status.signal}"
        with self.lock:
            self.record, self.status = ended, status
            self.ended = ended.ended if ended else time.time()
            self._fail(SessionExited(f"the program in session {self._store.name!r} ended{how}"))

    def _run(self, source: Connection | record.Record) -> None:
        try:
            connection = source if isinstance(source, Connection) else None
            while connection:
                with contextlib.suppress(LinkLost), connection:
                    try:
                        self._drain(connection)
                    finally:
                        self._drop()
                connection = None if self._error else self._reconnect()
        except ZmxError as error:
            self._fail(error)
        except OSError as error:
            self._fail(SessionUnreachable(f"the connection failed ({error}): connect again"))
        finally:
            self._fail(SessionUnreachable("the handle's reader failed: connect again"))
            if self.presence:
                self.presence.withdraw()
            if self.record:
                self.record.complete(Deadline(_RECORD_WAIT))
                self.record.close()
            with self.lock:
                self._done, self.on_queries = True, lambda _: None  # no cycle keeps the output
                self._wake()

    def _drain(self, connection: Connection) -> None:
        rested, offset = time.monotonic(), self.output.end
        while not self._error:
            if self.output.end - offset > _FLOOD and not self._pending:
                # Waking for every frame of a flood takes the processor from the daemon.
                if time.monotonic() - rested < 4 * _GATHER and connection.drained:
                    time.sleep(_GATHER)
                rested, offset = time.monotonic() - _GATHER, self.output.end
            received = connection.receive(_MARKER_WAIT if self.output.held else None)
            with self.lock:
                if received is None:
                    self.output.release()
                output = []
                for tag, payload in received or ():
                    if tag == Tag.OUTPUT:
                        output.append(payload)
                    elif tag in frames.REPLIES and self._link:
                        self._take(b"".join(output))
                        output = []
                        self._answer(tag, payload)
                self._take(b"".join(output))
                self._wake()

    def _answer(self, tag: int, payload: bytes) -> None:
        if self._error:
            return
        if not self._pending or self._pending[0].tag != tag:
            raise frames.unsupported("a reply that was not asked for")
        reply = self._pending.popleft()
        reply.offset, reply.payload = self.output.end, payload

    def _take(self, data: bytes) -> None:
        if not data or self._error:
            return
        if queries := self.scanner.feed(data):
            self.on_queries([self.output.end + self.output.held + at for at in queries])
        if self.output.feed(data, self._find_record):
            self._finish(self.record)

    def _find_record(self) -> record.Record | None:
        """Anybody can print the exit marker, but only the launcher's comes with a record."""
        self.record = record.load(self._store, self.identity)
        return self.record

    def _reconnect(self) -> Connection | None:
        """The same session again; None if it is over or the handle is closed."""
        connection = None
        dead = False
        for _ in self._life.polls(0.1):
            try:
                with dial.redial(self._store.socket, self.identity, self._life) as first:
                    pass
                connection = locate.join(self._store, first, self._life, dropped=True)
            except SessionNotFound as error:
                dead = isinstance(error, DaemonDead)
            except SessionUnreachable:
                continue
            break
        ended = record.load(self._store, self.identity)
        with self.lock:
            self.output.release()
            if connection or ended:
                self.output.add_gap()
                self.scanner = ModeScanner()
            if connection and not ended and not self._error:
                self._link = connection
                self._wake()
                return connection
            if connection:
                connection.close()
            if dead and not ended:
                self.ended = time.time()
                name = self._store.name
                raise SessionExited(f"the daemon of session {name!r} was killed: create it again")
            if ended or not self._error:
                self._finish(ended)
        return None
