"""What `Zmx` reports of its daemon and of each session, without joining any."""

import contextlib
import enum
import os
from collections.abc import Mapping

import attrs

from ._daemon import dial
from ._daemon.connection import Connection
from ._deadline import Deadline
from ._errors import SessionNotFound, UnsupportedDaemon, ZmxError
from ._host import mailbox, record
from ._host.directory import Directory
from ._host.store import Store, scan, sweep
from ._output.ending import crash_error, status_of
from ._protocol import labels as label_rules
from ._values import ExitStatus


class State(enum.Enum):
    """What is known of a session.

    Attributes:
        ALIVE: Its program is running.
        EXITED: Its program has ended, and its exit record is kept.
        MISSING: No session has this name.
        UNKNOWN: Its daemon gave no clear answer. It may be alive.
    """

    ALIVE = "alive"
    EXITED = "exited"
    MISSING = "missing"
    UNKNOWN = "unknown"


@attrs.frozen
class Probe:
    """What `Zmx.probe` found.

    Attributes:
        version: zmx's version. For the built-in daemon it ends in "+builtin".
        socket_dir: The directory of the sessions' sockets.
        binary: The path of zmx or, for the built-in daemon, of Python.
    """

    version: str
    socket_dir: str
    binary: str


@attrs.frozen
class SessionInfo:
    """One session, as `Zmx.list` and `Zmx.info` describe it. What is not known is None.

    Attributes:
        name: The session's name.
        state: Whether it is alive, has exited, is missing or did not answer.
        pid: The program's PID.
        clients: How many handles and terminals are connected.
        labels: The session's labels.
        owner: The owner that it was created with.
        created: When it was created, as a Unix time.
        status: How the program ended.
        problem: Why the session cannot be driven, and what to do about it.
        title: The window's title, if `Zmx.list` was asked for titles.
    """

    name: str
    state: State
    pid: int | None = None
    clients: int = 0
    labels: Mapping[str, str] = attrs.Factory(dict)
    owner: str | None = None
    created: int | None = None
    status: ExitStatus | None = None
    problem: str | None = None
    title: str | None = None


def describe_all(directory: Directory, timeout: float | None, *, titles: bool) -> list[SessionInfo]:
    directory.check()
    sweep(directory.path)
    greeted: dict[str, Connection | ZmxError | None] = dict(
        dial.survey(directory.sockets(), timeout)
    )
    for name, kinds in scan(directory.path).items():
        if "exit" in kinds:
            greeted.setdefault(os.path.join(directory.path, name), None)
    asking = Deadline(timeout) if titles else None
    rows = (_describe(Store(path), greeted[path], asking) for path in sorted(greeted))
    return [row for row in rows if row.state is not State.MISSING]


def describe_one(store: Store, timeout: float | None) -> SessionInfo:
    ((_, greeted),) = dial.survey([store.socket], timeout)
    return _describe(store, greeted)


def _title(store: Store, root: int, deadline: Deadline) -> bytes | None:
    with contextlib.suppress(OSError):  # a stopped recorder, or a full disk
        if reply := mailbox.ask(store, root, [], lambda: not deadline.expired):
            return reply.get("title")
    return None


def _describe(
    store: Store, greeted: Connection | ZmxError | None, titles: Deadline | None = None
) -> SessionInfo:
    name = store.name
    problem: str | None
    if isinstance(greeted, dial.OutdatedDaemon):
        info, problem = greeted.info, str(greeted)
        return SessionInfo(
            name, State.ALIVE, info.root, info.clients, created=info.created, problem=problem
        )
    if isinstance(greeted, ZmxError) and not isinstance(greeted, SessionNotFound):
        return SessionInfo(name, State.UNKNOWN, problem=str(greeted))
    live = greeted if isinstance(greeted, Connection) else None
    try:
        ended = record.peek(store, live.info.identity if live else None)
    except UnsupportedDaemon as error:
        return SessionInfo(name, State.UNKNOWN, problem=str(error))
    if ended:
        state, pid, clients, status = State.EXITED, ended.pid, 0, status_of(ended)
        found, created = ended.labels, ended.identity[1]
        title = ended.get("title") if titles else None
        problem = str(crash_error(name, ended)) if ended.returncode is None else None
    elif live:
        record.discard_older(store, live.info.identity)
        state, pid = State.ALIVE, label_rules.program_pid(live.labels, live.info.root)
        clients = max(live.info.clients - store.is_held(mailbox.recorder_kind(live.info.root)), 0)
        status, found, created, problem = None, live.labels, live.info.created, None
        title = _title(store, live.info.root, titles) if titles else None
    else:
        return SessionInfo(name, State.MISSING)
    owner = found.get(label_rules.OWNER)
    return SessionInfo(
        name,
        state,
        pid,
        clients,
        label_rules.public(found),
        owner,
        created,
        status,
        problem,
        None if title is None else title.decode(errors="replace"),
    )
