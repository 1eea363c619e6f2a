"""The frozen values that calls return."""

import enum
from collections.abc import Mapping

import attrs

Size = tuple[int, int]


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
class ExitStatus:
    """How a program ended: with an exit `code`, or by the `signal` of this number.

    The other field is None. Both are None if nobody observed the end.
    """

    code: int | None = None
    signal: int | None = None

    @property
    def shell_code(self) -> int | None:
        """The status as a shell's `$?` would show it: the code, or 128 plus the signal."""
        return self.code if self.signal is None else 128 + self.signal


@attrs.frozen
class Match:
    """What a pattern matched, in the output or on the screen.

    Attributes:
        index: Which pattern of a list matched, counted from 0.
        text: The text that it matched.
        before: The text before the match, from the previous match or the top of the screen.
        groups: The groups of a regular expression.
        dropped: Whether part of `before` is missing, because it was too long or was not kept.
        row: The row of the match's first cell. None for a match in the output.
        column: The column of that cell, or None.
    """

    index: int
    text: str
    before: str
    groups: tuple[str | None, ...] = ()
    dropped: bool = False
    row: int | None = attrs.field(default=None, eq=False)
    column: int | None = attrs.field(default=None, eq=False)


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
