"""Reaching daemons: which dialect each speaks, and which session it holds."""

import contextlib
import os
import select
from collections.abc import Generator, Iterable, Iterator

from .._deadline import Deadline
from .._errors import SessionNotFound, SessionUnreachable, UnsupportedDaemon, ZmxError
from .._protocol import frames, labels
from .._protocol.frames import PING, Dialect, Info, Tag
from .connection import Connection, Crowded, LinkLost, silent

#: Tells a session from any other of its name: its first process's PID, and when it was created.
Identity = tuple[int, int]
# Yields the connection that it must next read, so that one thread can run many at once.
_Greeting = Generator[Connection, None, Connection]

_GREETING_TRIES = 4
_AT_ONCE = 128  # half of macOS's default limit on descriptors


class OutdatedDaemon(UnsupportedDaemon):
    """A daemon of zmx 0.6 or older, which drops Send without a word."""

    info: Info


def dial(
    path: str, deadline: Deadline, dialect: Dialect | None = None, *, output: bool = False
) -> Connection:
    """A greeted connection to whichever session has this socket now. `output` subscribes it."""
    for _ in deadline.polls(0.05):
        ((_, outcome),) = _run({path: _greet(path, dialect, output)}, deadline)
        if not isinstance(outcome, Crowded):
            break
    if isinstance(outcome, Connection):
        return outcome
    try:
        raise outcome
    finally:
        del outcome  # a cycle through this frame would keep the caller's handle open


def redial(
    path: str,
    identity: Identity,
    deadline: Deadline,
    dialect: Dialect | None = None,
    *,
    output: bool = False,
) -> Connection:
    """As `dial`, but never to a newer session of the same name."""
    connection = dial(path, deadline, dialect, output=output)
    if connection.info.identity != identity:
        connection.close()
        raise SessionNotFound(f"session {os.path.basename(path)!r} ended and was made anew")
    return connection


def survey(
    paths: Iterable[str], timeout: float | None
) -> Iterator[tuple[str, Connection | ZmxError]]:
    """Greet many daemons at once. The connections come closed, with `info` and `labels` set."""
    paths = list(paths)
    for at in range(0, len(paths), _AT_ONCE):
        greetings = {path: _greet(path, None, False) for path in paths[at : at + _AT_ONCE]}
        for path, outcome in _run(greetings, Deadline(timeout)):
            if isinstance(outcome, Connection):
                outcome.close()
            yield path, outcome


def _run(
    greetings: dict[str, _Greeting], deadline: Deadline
) -> Iterator[tuple[str, Connection | ZmxError]]:
    ready, waiting = list(greetings), {}
    poll = select.poll()
    try:
        while True:
            for path in ready:
                try:
                    descriptor = next(greetings[path]).socket.fileno()
                except StopIteration as done:
                    yield path, done.value
                except ZmxError as error:
                    yield path, error
                else:
                    waiting[descriptor] = path
                    poll.register(descriptor, select.POLLIN)
            if not waiting or deadline.expired:
                break
            ready = []
            for descriptor, _ in poll.poll(min(deadline.left, 0.1) * 1000):
                poll.unregister(descriptor)
                ready.append(waiting.pop(descriptor))
        for path in waiting.values():
            yield path, silent(path, f"did not answer in {deadline}")
    finally:
        for greeting in greetings.values():
            greeting.close()


def _greet(path: str, dialect: Dialect | None, output: bool) -> _Greeting:
    # A daemon drops its clients on `zmx detach` and when it ends. Only another try tells which.
    for _ in range(_GREETING_TRIES):
        connection = Connection(path, dialect or Dialect.OLD)
        with contextlib.suppress(LinkLost), contextlib.ExitStack() as on_failure:
            on_failure.enter_context(connection)
            if dialect is None and (yield from _detect(connection)) is Dialect.V1:
                connection.close()
                connection = on_failure.enter_context(Connection(path, Dialect.V1))
            yield from _identify(connection, output)
            on_failure.pop_all()
            return connection
    raise SessionUnreachable(f"{path} closes every connection: is it a zmx socket?")


def _detect(connection: Connection) -> Generator[Connection, None, Dialect]:
    connection.write(frames.DETECT)
    detector = frames.Detector()
    while True:
        yield connection
        if dialect := detector.feed(connection.read()):
            connection.decoder = detector.decoders[dialect]
            return dialect


def _identify(connection: Connection, output: bool) -> Generator[Connection, None, None]:
    subscription = frames.subscription(connection.dialect) if output else []
    connection.daemon = 0
    connection.name_senders(True)
    connection.send(*subscription, (Tag.LABEL_GET, b""), PING)
    while True:
        yield connection
        connection.daemon = connection.daemon or connection.sender()
        received = connection.decoder.feed(connection.read())
        for index, (tag, payload) in enumerate(received):
            if tag == Tag.LABEL_DATA:
                connection.labels = labels.decode(payload)
            elif tag == Tag.INFO:
                connection.info = Info(connection.dialect, payload)
                connection.unread = received[index + 1 :]
                connection.name_senders(False)
                if not hasattr(connection, "labels"):
                    raise _outdated(connection)
                return
            elif tag == Tag.UNKNOWN and subscription:
                subscription.clear()
            elif tag in frames.REPLIES:
                raise frames.unsupported("a reply that was not asked for")


def _outdated(connection: Connection) -> OutdatedDaemon:
    name = os.path.basename(connection.path)
    error = OutdatedDaemon(
        f"session {name!r} runs on zmx 0.6 or older, which would drop input silently: "
        f"stop it (`zmx kill {name}`) and recreate it with zmx 0.7.0 or newer"
    )
    error.info = connection.info
    return error
