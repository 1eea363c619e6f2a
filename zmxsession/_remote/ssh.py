"""What is said to ssh, and what its failures mean. There is no input or output here."""

import os
import re
import shlex
from collections.abc import Sequence

import attrs

import zmxsession

from .._errors import InvalidArgument, SessionUnreachable, ZmxError, ZmxUnavailable

VERSION = zmxsession.__version__
MODULE = "zmxsession._remote"
#: Both ends must agree on this. The number after the slash counts changes to the messages.
PROTOCOL = ".".join(VERSION.split(".")[:2]) + "/2"
#: The far process's first line. Whatever comes before it was printed by a login script.
GREETING = re.compile(rb"\0zmxsession (\S+) (\d+)\n")

_SHOWN = 300  # how much of what ssh printed an error quotes
_OPTIONS = (
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oLogLevel=ERROR",  # the user's QUIET would hide why a login failed
    # On a silent network, nothing else ends an attach, or the ssh of a caller that was killed.
    "-oServerAliveInterval=15",
)
_LINK_OPTIONS = (
    "BatchMode=yes",  # fail instead of prompting
    "ControlMaster=no",  # use the user's shared connection, but never be it: ours gets killed
)
_LASTING_FAILURES: tuple[tuple[str, type[ZmxError], str], ...] = (
    ("IDENTIFICATION HAS CHANGED", SessionUnreachable, "its host key has changed: find out why"),
    (
        "Host key verification failed",
        SessionUnreachable,
        "its host key is unknown: log in once with ssh, and check the key",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        SessionUnreachable,
        "it refused the key, and nobody is here to type a password: load a key with ssh-add",
    ),
    (
        r"No module named '?zmxsession\._remote",
        ZmxUnavailable,
        "its zmxsession is too old: install version {version} there",
    ),
    (
        "No module named",
        ZmxUnavailable,
        "zmxsession is not installed for {python} there: install it, or pass another `python`",
    ),
    ("Unknown option: -P", ZmxUnavailable, "its {python} is older than 3.11: pass `python`"),
)


@attrs.frozen
class Destination:
    """A host, the command that logs in to it, and the Python to run there."""

    host: str
    ssh: tuple[str, ...]
    python: str

    @classmethod
    def checked(cls, host: str, ssh: Sequence[str], python: str) -> "Destination":
        # ssh puts the name into ProxyCommand's shell line unquoted, so quoting is not enough.
        if not isinstance(host, str) or not re.fullmatch(r"(?!-)[\w.@:/%+\[\]-]+", host):
            raise InvalidArgument(f"host {host!r}: give a name, user@name or ssh://user@name:port")
        if isinstance(ssh, str | bytes) or not ssh:
            raise InvalidArgument('ssh is a command as a list, such as ["ssh", "-p", "2222"]')
        # No quoting of these characters means the same in sh, fish and csh.
        if not re.fullmatch(r"(?!-)[^\\!\x00-\x1f]+", python := os.fspath(python)):
            raise InvalidArgument(f"python {python!r}: give the name or path of an interpreter")
        return cls(host, tuple(map(os.fspath, ssh)), python)

    def link_command(self, *words: str, shared: bool) -> list[str]:
        """Run the far process. Without `shared`, the user's shared connection is passed over."""
        options = ["-T", *(f"-o{option}" for option in _LINK_OPTIONS)]
        return self._command(options if shared else [*options, "-Snone"], words)

    def terminal_command(self, *words: str) -> list[str]:
        """Run the far process on a terminal. A person is there, so ssh may prompt."""
        return self._command(["-t", "-oEscapeChar=none"], words)

    def _command(self, options: list[str], words: Sequence[str]) -> list[str]:
        home = "~/" * self.python.startswith("~/")
        line = home + shlex.join([self.python.removeprefix("~/"), "-P", "-m", MODULE, *words])
        return [*self.ssh, *options, *_OPTIONS, "--", self.host, line]

    def explain(self, status: int | None, errors: str, printed: str) -> tuple[ZmxError, bool]:
        """Why a login gave no greeting, and whether trying again is pointless.

        `status` is ssh's exit status, or None if it was still running.
        """
        kind: type[ZmxError] = SessionUnreachable
        known = [each[1:] for each in _LASTING_FAILURES if re.search(each[0], errors)]
        if known:
            kind, cause = known[0]
        elif status in (126, 127):
            kind, cause = ZmxUnavailable, "it has no {python}: install Python, or pass `python`"
        elif status == 255 or (status or 0) < 0:
            cause = "ssh could not connect"
        elif status is not None:
            kind, cause = ZmxUnavailable, "zmxsession did not start there: see its login scripts"
        elif printed.strip():
            cause = "a login script printed, and has not finished"
        else:
            cause = "the login did not finish in time"
        cause = cause.format(python=self.python, version=VERSION)
        said = " ".join(f"{printed} {errors}".split())[-_SHOWN:]
        error = kind(f"host {self.host!r}: {cause}" + f" (it said {said!r})" * bool(said))
        return error, bool(known) or kind is ZmxUnavailable

    def no_ssh(self, error: Exception) -> ZmxUnavailable:
        return ZmxUnavailable(f"host {self.host!r}: {self.ssh[0]} could not be started ({error})")

    def incompatible(self, protocol: str) -> ZmxUnavailable:
        return ZmxUnavailable(
            f"host {self.host!r} has an incompatible zmxsession ({protocol!r}, and this is "
            f"{PROTOCOL!r}): install version {VERSION} there"
        )


def greeting() -> bytes:
    return f"\0zmxsession {PROTOCOL} {os.getpid()}\n".encode()
