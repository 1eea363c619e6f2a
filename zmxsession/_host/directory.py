"""The socket directory: where it is, whether it is safe, and which names fit in it."""

import os
import stat
import sys
from collections.abc import Mapping

from .._errors import InvalidArgument, ZmxUnavailable

_SUN_PATH = 107 if sys.platform == "linux" else 103  # the most bytes in a socket's path


class Directory:
    """`source` names the argument or variable that chose it."""

    def __init__(self, chosen: str | os.PathLike[str] | None, env: Mapping[str, str]) -> None:
        if chosen is not None:
            path, self.source = os.path.expanduser(chosen), "socket_dir"
        elif env.get("ZMX_DIR"):
            path, self.source = env["ZMX_DIR"], "ZMX_DIR"
        elif env.get("XDG_RUNTIME_DIR"):
            path, self.source = os.path.join(env["XDG_RUNTIME_DIR"], "zmx"), "XDG_RUNTIME_DIR"
        else:
            path = os.path.join(env.get("TMPDIR") or "/tmp", f"zmx-{os.getuid()}")
            self.source = "TMPDIR" if env.get("TMPDIR") else "default"
        self.path = os.path.abspath(path)

    def socket(self, name: str) -> str:
        if not name or name[0] in "-." or name.lower() == "logs":
            why = "be empty, start with '-' or '.', or be 'logs', which is zmx's log folder"
            raise InvalidArgument(f"session name {name!r}: a name cannot {why}")
        if not name.isprintable() or not set(name).isdisjoint("/*"):
            why = "hold '/', a control character, or '*', which zmx takes for a wildcard"
            raise InvalidArgument(f"session name {name!r}: a name cannot {why}")
        budget = _SUN_PATH - len(os.fsencode(self.path)) - 1
        if (length := len(os.fsencode(name))) > budget:
            raise InvalidArgument(
                f"session name {name!r} takes {length} bytes, but a socket path is limited to "
                f"{_SUN_PATH}, which leaves {max(budget, 0)} bytes in {self.path}: "
                "shorten the name, or set ZMX_DIR to a shorter path"
            )
        return os.path.join(self.path, name)

    def check(self, *, create: bool = False) -> None:
        """Refuse a directory that cannot be used. One that does not exist counts as empty."""
        try:
            if create and not os.path.lexists(self.path):
                os.makedirs(self.path, 0o700, exist_ok=True)
            found = os.stat(self.path)
        except OSError as error:
            if create or not isinstance(error, FileNotFoundError):
                raise self._unusable(f"cannot be created or read ({error.strerror})") from None
            return
        if not stat.S_ISDIR(found.st_mode):
            raise self._unusable("is not a directory")
        if os.geteuid() != found.st_uid or os.lstat(self.path).st_uid not in (0, found.st_uid):
            raise self._unusable("belongs to another user")
        if not os.access(self.path, os.R_OK | os.X_OK | (os.W_OK if create else 0)):
            raise self._unusable("does not allow access")

    def sockets(self) -> list[str]:
        try:
            with os.scandir(self.path) as entries:
                return [entry.path for entry in entries if _is_socket(entry)]
        except FileNotFoundError:
            return []

    def _unusable(self, reason: str) -> ZmxUnavailable:
        return ZmxUnavailable(
            f"the socket directory {self.path} (from {self.source}) {reason}: "
            "repair it, or set ZMX_DIR to a directory of your own"
        )


def _is_socket(entry: os.DirEntry[str]) -> bool:
    try:
        return stat.S_ISSOCK(entry.stat().st_mode)
    except OSError:
        return False
