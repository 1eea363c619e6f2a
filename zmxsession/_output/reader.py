"""The tail reader: a thread that drains the session's connection, and makes it again."""

import contextlib
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._daemon import locate
from .._daemon.connection import Connection, DaemonDead, LinkLost
from .._deadline import Deadline
from .._errors import (
    SessionNotFound,
    SessionUnreachable,
    UnsupportedDaemon,
    WaitTimeout,
    ZmxError,
)
from .._host import mailbox, record
from .._host.store import Presence, Store
from .._log import logger
from .._protocol import frames
from .._protocol.frames import PING, Frame, Info, Tag
from .._protocol.lifecycle import exit_marker
from .._values import ExitStatus
from . import ending
from .intake import Intake
from .monitor import Monitor
from .received import ReceivedOutput

if TYPE_CHECKING:
    from .bell import Bell
    from .rescue import Rescue

_log = logger(__name__)

_MARKER_WAIT = 0.05  # how long output that may be half an exit marker is held back
_GATHER = 0.0007  # in a flood, the thread sleeps this long between reads
_FLOOD, _FLOOD_TIME = 16 << 10, 4 * _GATHER  # so many bytes within so many seconds are a flood


class Reply:
    """The answer to a request. It reflects exactly the output before `offset`."""

    __slots__ = ("held", "lost", "offset", "payload", "tag")

    def __init__(self, tag: int) -> None:
        self.tag = tag
        self.payload: bytes | None = None
        self.offset = 0
        self.held = 0  # output that came before it too, but is still held back
        self.lost = False


class Reader:
    """Owns the connection. `lock` guards all state here, and `wait` awaits a change to it."""

    def __init__(self, store: Store, source: Connection | record.Record) -> None:
        self._monitor = Monitor()
        self.lock, self.wake = self._monitor.lock, self._monitor.wake
        self._intake = Intake(self._monitor.is_awaited)
        self._spoiled: Connection | None = None  # one that must not be read any further
        self._store = store
        self._link: Connection | None = None
        self._pending: deque[Reply] = deque()
        self._life = Deadline(None)
        self._process = os.getpid()
        self._thread = threading.Thread(
            target=self._run, args=(source,), name=f"zmxsession-reader-{store.name}", daemon=True
        )

        #: Called with the lock held, for each piece of output.
        self.on_output: Callable[[bytes], None] | None = None
        self.rescue: Rescue | None = None
        self.replied = time.monotonic()  # when the daemon last answered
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
        self.root = self.identity[0]  # the PID of the terminal's first process
        self.output = ReceivedOutput(exit_marker(self.root))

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
        """Wait for `ready()`, without holding the lock. Returns False on a timeout."""
        if ready():
            return True
        self._check_process()
        return self._monitor.wait(ready, deadline, self._intake.call_back)

    def wait_for_output(self, offset: int, deadline: Deadline) -> bool:
        """Wait for output past `offset`, or the end. Returns False on a timeout."""
        return self._await_daemon(lambda: self.output.end > offset or self._error, deadline)

    def listen(self, bell: "Bell", number: int) -> None:
        """Ring the bell with this number at each change, until it is stopped."""
        self._check_process()
        self._monitor.listen(bell, number)
        self._intake.call_back()

    def final(self, deadline: Deadline) -> record.Record:
        """The whole exit record of a session that is over."""
        if not self.record:
            self.check()
        if not self.wait(lambda: self._done, deadline):
            raise WaitTimeout(f"the final history was not written in {deadline}: try again")
        assert self.record
        return self.record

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
        if not self._await_daemon(lambda: reply.payload is not None or reply.lost, deadline):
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
        """How many clients are neither this library's handles nor the recorder."""
        before = self._store.handles()
        clients = self.sync(deadline).clients + 1
        clients -= self._store.is_held(mailbox.recorder_kind(self.root))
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

    def _drop(self) -> None:
        with self.lock:
            if self._link:
                self._link.hang_up()
            self._link = None
            for reply in self._pending:
                reply.lost = True
            self._pending.clear()
            self.wake()
        self._intake.give_up()

    def _fail(self, error: ZmxError) -> None:
        with self.lock:
            self._error = self._error or error
            self._drop()

    def _finish(self, ended: record.Record | None, *, crashed: bool = False) -> None:
        status, name = ending.status_of(ended), self._store.name
        crashed = ended.returncode is None if ended else crashed
        error = ending.crash_error(name, ended) if crashed else ending.exit_error(name, status)
        _log.debug("%s", error)
        with self.lock:
            self.record, self.status = ended, None if crashed else status
            self.ended = ended.ended if ended else time.time()
            self._fail(error)

    def _run(self, source: Connection | record.Record) -> None:
        try:
            connection = source if isinstance(source, Connection) else None
            while connection:
                with contextlib.suppress(LinkLost), connection:
                    try:
                        if self.rescue:
                            self.rescue.prepare()
                        self._drain(connection)
                    finally:
                        self._drop()
                        with self._intake.turn:  # no caller is still reading when it is closed
                            pass
                connection = None if self._error else self._reconnect()
        except ZmxError as error:
            self._fail(error)
        except OSError as error:
            self._fail(SessionUnreachable(f"the connection failed ({error}): connect again"))
        finally:
            self._fail(SessionUnreachable("the handle's reader failed: connect again"))
            try:
                if self.rescue:
                    self.rescue.close()
                if self.record:
                    connected = self.presence is not None
                    ending.complete(self._store, self.record, self._life, was_connected=connected)
            finally:
                if self.presence:
                    self.presence.withdraw()
                with self.lock:
                    self._done = True
                    self.on_output = self.rescue = None  # no cycle keeps the output
                    self.wake()

    def _drain(self, connection: Connection) -> None:
        paused, offset = time.monotonic(), self.output.end
        while not self._error:
            if self.output.end - offset > _FLOOD and not self._pending:
                # Waking for every frame of a flood takes the processor from the daemon.
                if time.monotonic() - paused < _FLOOD_TIME and connection.drained:
                    time.sleep(_GATHER)
                paused, offset = time.monotonic() - _GATHER, self.output.end
            self._intake.stand_aside()
            with self._intake.turn:
                if self._spoiled is connection:
                    return
                self._handle(connection.receive(_MARKER_WAIT if self.output.held else None))

    def _await_daemon(self, ready: Callable[[], object], deadline: Deadline) -> bool:
        """As `wait`, for what only the daemon can bring about. The caller may read for itself."""

        def read() -> None:
            while (link := self._link) and link.is_calm and not self.output.held and not ready():
                if link.is_readable(deadline.left):
                    try:
                        self._handle(link.receive(0, known_ready=True))
                    except BaseException as error:
                        self._abandon(link, error)
                if deadline.expired:
                    return

        if ready():
            return True
        self._check_process()
        self._intake.read_if_free(read)
        return self.wait(ready, deadline)

    def _abandon(self, link: Connection, error: BaseException) -> None:
        """A caller's read failed, or Ctrl-C cut it short, so the stream may be out of step."""
        self._spoiled = link
        if isinstance(error, UnsupportedDaemon):
            self._fail(error)
        self._drop()
        _log.debug("a caller's read ended in %s: connecting again", type(error).__name__)
        if not isinstance(error, OSError | UnsupportedDaemon):
            raise error

    def _handle(self, received: list[Frame] | None) -> None:
        with self.lock:
            if received is None:
                self.output.release()
            output = []
            for tag, payload in received or ():
                if tag == Tag.OUTPUT and payload:
                    output.append(payload)
                    continue
                if output:
                    self._take(b"".join(output))
                    output = []
                if tag == Tag.OUTPUT:
                    self.output.add_barrier()
                elif tag in frames.REPLIES and self._link:
                    self._answer(tag, payload)
            if output:
                self._take(b"".join(output))
            self.wake()

    def _answer(self, tag: int, payload: bytes) -> None:
        if self._error:
            return
        if not self._pending or self._pending[0].tag != tag:
            raise frames.unsupported("a reply that was not asked for")
        reply = self._pending.popleft()
        reply.held = self.output.held
        reply.offset, reply.payload = self.output.end, payload
        self.replied = time.monotonic()

    def _take(self, data: bytes) -> None:
        if self._error:
            return
        if self.output.feed(data, self._find_record):
            self._finish(self.record)
        elif self.on_output:
            self.on_output(data)

    def _find_record(self) -> record.Record | None:
        """Anybody can print the exit marker, but only the recorder's comes with a record."""
        self.record = record.load(self._store, self.identity)
        return self.record

    def _reconnect(self) -> Connection | None:
        """The same session again; None if it is over or the handle is closed."""
        _log.debug("the connection to %r dropped", self._store.name)
        connection, crashed = None, False
        try:
            connection = locate.rejoin(self._store, self.identity, self._life)
        except SessionNotFound as error:
            crashed = isinstance(error, DaemonDead)
        except SessionUnreachable:  # the handle was closed meanwhile
            return None
        if crashed:
            ending.await_crash_record(self._store, self.root, self._life)
        ended = record.load(self._store, self.identity)
        with self.lock:
            self.output.note_drop()
        following = ended or connection
        is_filled = following and self.rescue and self.rescue.fill_in(following, self._life)
        with self.lock:
            if following and not is_filled:
                self.output.add_gap()
            if connection and not ended and not self._error:
                self._link = connection
                self.wake()
                return connection
            if connection:
                connection.close()
            if ended or not self._error:
                self._finish(ended, crashed=crashed)
        return None
