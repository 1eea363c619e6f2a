"""What the tests put around a session: a person, a faulty socket, false daemons. Not installed."""

import contextlib
import os
import time
from pathlib import Path

import psutil


def eventually(condition, timeout=30):
    """The first true value of `condition()`, for states that announce no change."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never came true: {condition}"
        time.sleep(0.005)
    return value


def running(pid):
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def _paths_in(folder):
    """Unlike `Path.rglob`, bears with a folder that an ending session removes under it."""
    return [Path(top, name) for top, folders, files in os.walk(folder) for name in folders + files]


def contents_of(folder):
    """The bytes of each regular file below a folder."""
    contents = []
    for path in filter(Path.is_file, _paths_in(folder)):
        with contextlib.suppress(FileNotFoundError):
            contents.append(path.read_bytes())
    return contents


def files_of(zmx):
    """All that is in the socket directory, apart from our folders and zmx's general log."""
    found = {str(path.relative_to(zmx.socket_dir)) for path in _paths_in(zmx.socket_dir)}
    return sorted(found - {".zmxsession", ".zmxsession/output", "logs", "logs/zmx.log"})
