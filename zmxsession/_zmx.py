"""`Zmx`: one socket directory, and the daemon that new sessions in it get."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ._daemon.connection import Connection
from ._daemon.locate import locate
from ._deadline import TIMEOUT, Deadline
from ._errors import (
    InvalidArgument,
    NotOwner,
    SessionExited,
)
from ._host.directory import Directory
from ._host.store import Store
from ._shortages import explains_shortages

if TYPE_CHECKING:
    from ._listing import Probe, SessionInfo, State

_Join = TypeVar("_Join", bound=Callable[..., Any])
_Result = TypeVar("_Result")

_LISTING_TIMEOUT = 2.0  # one stuck daemon makes every listing take this long
_BUILTIN = (
    dict.fromkeys(("", "0", "false", "no", "off"))
    | dict.fromkeys(("1", "true", "yes", "on", "1.0", "1.0.2"), "1.0.2")
    | {"1.0.1": "1.0.1"}
    | dict.fromkeys(("0.7", "0.7.0"), "0.7.0")
)


@explains_shortages
class Zmx:
    """Where sessions live, and which daemon new ones get. The environment is read once, here.

    Each `timeout` of its methods is in seconds, and None means no limit. They raise
    `ZmxUnavailable` if the socket directory cannot be used, and `InvalidArgument` for a bad name.

    Args:
        socket_dir: The directory of the sessions' sockets. By default it is the one that zmx uses.
        binary: The zmx program. By default it is `zmx` on PATH.
        builtin: Chooses the built-in daemon: True, or the zmx that it is to act as, "1.0", "1.0.1"
            or "0.7". Left as None, it follows ZMXSESSION_BUILTIN, unless `binary` is given.
        host: Another machine, on which the sessions, the paths and the defaults then are. The first
            call logs in.
        ssh: The command that logs in to `host`, as a list.
        python: The interpreter on `host` that has zmxsession.

    Raises:
        InvalidArgument: `builtin`, `host` or `ssh` cannot be used.
    """

    def __new__(cls, *_: Any, host: str | None = None, **__: Any) -> Self:
        kind: Any = cls
        if host is not None:
            from ._remote.proxies import RemoteZmx, remote_class

            kind = remote_class(kind, RemoteZmx)
        return cast(Self, super().__new__(kind))

    def __init__(
        self,
        socket_dir: str | os.PathLike[str] | None = None,
        binary: str | os.PathLike[str] | None = None,
        builtin: bool | str | None = None,
        *,
        host: str | None = None,
        ssh: Sequence[str] = ("ssh",),
        python: str = "python3",
    ) -> None:
        #: The host that the sessions are on, or None for this machine.
        self.host = host
        self._environ = dict(os.environ)
        self._directory = Directory(socket_dir, self._environ)
        self._binary = os.fspath(binary or "zmx")
        if builtin is None:
            builtin = "" if binary else self._environ.get("ZMXSESSION_BUILTIN", "")
        if (choice := str(builtin).strip().lower()) not in _BUILTIN:
            raise InvalidArgument(f"builtin or ZMXSESSION_BUILTIN is {builtin!r}: use 1, 0 or 0.7")
        self._builtin = _BUILTIN[choice]

    def __repr__(self) -> str:
        return f"Zmx({self.socket_dir!r}, builtin={self._builtin!r})"

    @property
    def socket_dir(self) -> str:
        """The absolute path of the directory that holds the sessions' sockets."""
        return self._directory.path

    @property
    def socket_dir_source(self) -> str:
        """What chose the directory: "socket_dir", the name of a variable, or "default"."""
        return self._directory.source

    def probe(self, *, timeout: float | None = TIMEOUT) -> Probe:
        """Check that sessions can be created, and return what would create them.

        Raises `ZmxUnavailable` with the cause, also if zmx gives no version within `timeout`.
        """
        from ._listing import Probe

        version, command, _ = self._daemon(timeout, self._environ)
        return Probe(version, self.socket_dir, command[0])

    def list(
        self, *, timeout: float | None = _LISTING_TIMEOUT, titles: bool = False
    ) -> list[SessionInfo]:
        """Describe every session, live or finished, in the order of their names.

        All daemons are asked at once, and one that does not answer within `timeout` is `UNKNOWN`.
        With `titles`, each session is also asked for its window's title, within another `timeout`.
        """
        from ._listing import describe_all

        return describe_all(self._directory, timeout, titles=titles)

    def info(self, name: str, *, timeout: float | None = _LISTING_TIMEOUT) -> SessionInfo:
        """Describe the session called `name`. If there is none, its state is `MISSING`.

        It is `UNKNOWN` if the daemon does not answer within `timeout`.
        """
        from ._listing import describe_one

        return describe_one(self._store(name), timeout)

    def state(self, name: str, *, timeout: float | None = _LISTING_TIMEOUT) -> State:
        """Only the state that `info` gives for this `name` and `timeout`."""
        return self.info(name, timeout=timeout).state

    def attach(
        self,
        name: str,
        *,
        owner: str | None = None,
        labels: Mapping[str, str] | None = None,
        timeout: float | None = TIMEOUT,
    ) -> None:
        r"""Put this process's terminal on a session until Ctrl-\ is pressed. Main thread only.

        Args:
            name: The session's name. It is never created.
            owner: If given, the session must have this owner.
            labels: If given, the session must have these labels.
            timeout: How long to wait for the daemon at the start.

        Raises:
            SessionNotFound: No session has this name.
            SessionExited: Its program has ended.
            NotOwner: The owner or the labels do not match.
            InvalidArgument: This process has no terminal, or runs in that very session.
        """
        from ._attach import attach

        found = locate(self._store(name), owner, Deadline(timeout), output=False)
        with contextlib.closing(found):
            if not found.labels.items() >= (labels or {}).items():
                raise NotOwner(
                    f"session {name!r} has other labels than expected: it was left alone"
                )
            if not isinstance(found, Connection):
                raise SessionExited(f"the program in session {name!r} has ended: read its history")
            attach(found)

    def query(self, function: Callable[..., _Result], /, *arguments: object) -> _Result:
        """Return `function(*arguments)`, called on the machine that the sessions are on.

        For another host, `function` must be one that can be imported there, and `arguments` and
        the result must be plain data or this library's objects. Otherwise it raises
        `InvalidArgument`. The function should only look: if the link drops, it is called again.
        """
        return function(*arguments)

    def _store(self, name: str) -> Store:
        path = self._directory.socket(name)
        self._directory.check()
        return Store(path)

    def _daemon(
        self, timeout: float | None, program_env: Mapping[str, str]
    ) -> tuple[str, tuple[str, ...], dict[str, str]]:
        """The version, command and environment that start a daemon for such a program."""
        from ._daemon import binary
        from ._daemon.program import STRIPPED, for_daemon
        from ._screen.ghostty import library_path

        allowed = for_daemon(self._environ, program_env)
        env = {key: value for key, value in allowed.items() if key not in STRIPPED}
        env["ZMX_DIR"] = self.socket_dir  # which also settles where the daemon's log is
        if self._builtin:
            command = binary.builtin(self._builtin, library_path())
            self._directory.check(create=True)
            version = f"{self._builtin}+builtin"
            return version, tuple(command), env
        path = binary.find(self._binary, self._environ)
        self._directory.check(create=True)
        return binary.version(path, env, timeout), (path,), env


def on_its_host(join: _Join) -> _Join:
    """Make a constructor of `Session` run on the host of its `zmx` argument."""

    @functools.wraps(join)
    def joining(cls: type, /, *arguments: Any, **options: Any) -> Any:
        if not isinstance(zmx := options.get("zmx"), Zmx | None):
            raise InvalidArgument('`zmx` is a Zmx, such as Zmx("/some/folder") or Zmx(host="name")')
        if zmx and zmx.host:
            return cast(Any, zmx)._join(cls, join, *arguments, **options)
        return join(cls, *arguments, **options)

    return cast(_Join, joining)
