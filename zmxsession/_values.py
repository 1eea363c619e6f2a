"""The frozen values that calls return."""

import enum
from collections.abc import Mapping

import attrs

Size = tuple[int, int]


class State(enum.Enum):
    """What is known of a session. `UNKNOWN` means that its daemon gave no clear answer."""

    ALIVE = "alive"
    EXITED = "exited"
    MISSING = "missing"
    UNKNOWN = "unknown"


@attrs.frozen
class ExitStatus:
    """How a program ended. Both fields are None if nobody observed it."""

    code: int | None = None
    signal: int | None = None

    @property
    def shell_code(self) -> int | None:
        """The status as a shell's `$?` would show it."""
        return self.code if self.signal is None else 128 + self.signal


@attrs.frozen
class Match:
    """The pattern at `index` matched `text`. With `dropped`, part of `before` is missing.

    A match on the screen starts in the cell at `row` and `column`; one in the output has None.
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
    """The zmx that creates sessions, and where their sockets are."""

    version: str
    socket_dir: str
    binary: str


@attrs.frozen
class SessionInfo:
    """One row of a listing. `problem` says why a session cannot be driven, and what to do.

    `title` is None unless it was asked for and is known.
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
