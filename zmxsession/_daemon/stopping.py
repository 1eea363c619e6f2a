"""Ending a daemon. The recorder needs this too, and must not pay for importing control.py."""

import contextlib

from .._deadline import Deadline
from .._errors import SessionNotFound
from .._host.store import Store
from .._protocol.frames import Tag
from .connection import silent
from .dial import Identity, redial


def stop_daemon(store: Store, identity: Identity, deadline: Deadline) -> None:
    """Return when this session no longer has the name."""
    with contextlib.suppress(SessionNotFound):
        for _ in deadline.polls():  # a closed connection may also have been a `zmx detach`
            with redial(store.socket, identity, deadline) as connection:
                connection.send_last((Tag.KILL, b""), deadline=deadline)
        raise silent(store.socket, f"did not end in {deadline}")
