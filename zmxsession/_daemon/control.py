"""Resizing and killing, each on a connection of its own, which the daemon then closes."""

import contextlib
import os

from .._deadline import Deadline
from .._errors import SessionNotFound
from .._host import processes, record
from .._host.device import Device
from .._host.store import Store
from .._log import logger
from .._protocol import frames, labels
from .dial import Identity, redial
from .stopping import stop_daemon

_log = logger(__name__)

_TIDY_WAIT = 1.0  # for the lock on the name
_RECORD_WAIT = 1.0  # for the launcher to record the end, and for handles to hear of it


def resize(store: Store, identity: Identity, size: tuple[int, int], deadline: Deadline) -> bool:
    """Resize unless somebody leads. Returns False if the terminal is seen to keep another size."""
    # There is no reply, so a dropped connection looks like a leader who stayed, until a second try.
    for _ in range(2):
        with redial(store.socket, identity, deadline) as connection:
            device = Device(identity[0], connection.proof)
            # The pixels go on saying whether a person's terminal has ever led.
            was_led = device.pixels() not in (None, frames.UNLED_PIXELS)
            connection.send_last(*frames.resize_request(size, was_led=was_led), deadline=deadline)
        if device.size() in (None, size):
            return True
    _log.debug("%r kept another size, so somebody leads it", store.name)
    return False


def kill(store: Store, identity: Identity, proof: str, ended: float, deadline: Deadline) -> None:
    """End the session, its processes and its record. It was last known alive at `ended`."""
    root = identity[0]
    try:
        with redial(store.socket, identity, deadline) as connection:
            ours = bool(connection.proof)
            launched = labels.PID in connection.labels
    except SessionNotFound:
        if found := record.peek(store, identity):
            ended = found.ended
        ours = processes.left_members(root, proof, ended)
    else:
        if ours and launched:
            # The program goes first, so that every handle gets its last output and true status.
            processes.end(root, deadline, spare=root)
            _await_record(store, identity, deadline.within(_RECORD_WAIT))
        stop_daemon(store, identity, deadline)
    _log.debug("the processes of %r are %s", store.name, "ended" if ours else "gone, or not proved")
    if ours:
        processes.end(root, deadline)
    if os.path.isdir(store.socket_dir):
        record.discard(store, identity)
        store.tidy(deadline.within(_TIDY_WAIT), socket_too=True)


def _await_record(store: Store, identity: Identity, deadline: Deadline) -> None:
    for _ in deadline.polls():
        if not store.handles() and (found := record.load(store, identity)):
            with contextlib.closing(found):
                found.written(deadline)
            return
