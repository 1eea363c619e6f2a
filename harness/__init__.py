"""What the tests put around a session: a person, a faulty socket, false daemons. Not installed."""

import time
from pathlib import Path

import psutil


def eventually(condition, timeout=10):
    """The first true value of `condition()`, for states that announce no change."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never came true: {condition}"
        time.sleep(0.005)
    return value


def running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def files_of(zmx):
    """All that is in the socket directory, apart from the two folders and zmx's general log."""
    found = {str(path.relative_to(zmx.socket_dir)) for path in Path(zmx.socket_dir).rglob("*")}
    return sorted(found - {".zmxsession", "logs", "logs/zmx.log"})
