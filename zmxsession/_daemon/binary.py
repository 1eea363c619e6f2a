"""The command that starts daemons: zmx, or the built-in one."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping

from .._errors import ZmxUnavailable
from .._log import logger

_log = logger(__name__)
_OLDEST = (0, 7, 0)
_WAYS_OUT = (
    "install zmx 0.7.0 or newer (https://zmx.sh), or use the built-in daemon: "
    "pass Zmx(builtin=True) or set ZMXSESSION_BUILTIN=1"
)
_START_BUILTIN = (
    "import sys; sys.path += sys.argv[1:2]; "
    "from zmxsession._daemon.builtin.start import main; main(*sys.argv[2:])"
)
_versions: dict[tuple[str, int, int], str] = {}  # changed in single steps, so it needs no lock


def find(binary: str, env: Mapping[str, str]) -> str:
    if os.sep in binary:
        if not os.path.lexists(binary):
            raise ZmxUnavailable(f"{binary} does not exist: {_WAYS_OUT}")
        return os.path.abspath(binary)
    paths = (os.path.abspath(os.path.join(folder, binary)) for folder in os.get_exec_path(env))
    files = [path for path in paths if os.path.lexists(path) and not os.path.isdir(path)]
    if not files:
        raise ZmxUnavailable(f"{binary} is not on PATH: {_WAYS_OUT}")
    return next((path for path in files if os.access(path, os.X_OK)), files[0])


def version(path: str, env: Mapping[str, str], timeout: float | None) -> str:
    """The version of a usable zmx. It is asked again only when the file has changed."""
    try:
        found = os.stat(path)
        key = (path, found.st_ino, found.st_ctime_ns)
        if key in _versions:
            return _versions[key]
        done = subprocess.run(
            [path, "version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env,
            timeout=timeout,
        )
    except OSError as error:
        if error.filename != path:  # the fault is the system's, and not this file's
            raise
        raise ZmxUnavailable(f"{path} cannot be run ({error.strerror}): reinstall zmx") from None
    except subprocess.TimeoutExpired:
        raise ZmxUnavailable(f"`{path} version` did not finish in time: wait longer") from None
    said = re.search(rb"^zmx\s+v?(\d+\.\d+\.\d+[!-~]*)", done.stdout, re.MULTILINE)
    if done.returncode or not said:
        output = (done.stderr or done.stdout).decode(errors="replace").strip()[:300]
        raise ZmxUnavailable(
            f"`{path} version` gave no version (status {done.returncode}: {output!r}): "
            f"check that it is zmx, and can write to {env['ZMX_DIR']}"
        )
    if numbers(said[1].decode()) < _OLDEST:
        raise ZmxUnavailable(
            f"{path} is zmx {said[1].decode()}, which cannot send without taking the lead: "
            "upgrade to 0.7.0 or newer"
        )
    _log.debug("%s is zmx %s", path, said[1].decode())
    return _versions.setdefault(key, said[1].decode())


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def builtin(acts_as: str, library: str) -> list[str]:
    """The command that starts the built-in daemon. `library` is the emulator's shared library."""
    package_home = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    return [sys.executable, "-ISc", _START_BUILTIN, package_home, library, acts_as]
