"""Finding a session by name: its daemon, or failing that its exit record."""

import os

from .._deadline import Deadline
from .._errors import NotOwner, SessionNotFound, SessionUnreachable
from .._pure import labels
from . import record
from .connection import Connection, LinkLost, silent
from .dial import dial, join
from .store import Store


def locate(
    store: Store, owner: str | None, deadline: Deadline, *, finished: bool = True
) -> Connection | record.Record:
    """An open connection to a running session or, with `finished`, the open record of one."""
    found = _find(store, deadline)
    if not finished and isinstance(found, record.Record):
        found.close()
        raise SessionNotFound(f"the program in session {store.name!r} has ended: create it again")
    if owner not in (None, actual := found.labels.get(labels.OWNER)):
        found.close()
        whose = f"belongs to {actual!r}" if actual else "has no owner"
        raise NotOwner(f"session {store.name!r} {whose}, not {owner!r}: choose another name")
    return found


def _find(store: Store, deadline: Deadline) -> Connection | record.Record:
    for _ in deadline.polls():
        try:
            first = dial(store.socket, deadline)
        except SessionNotFound:
            if ended := record.load(store):
                return ended
            raise
        except LinkLost:
            continue
        first.close()
        store.prepare()
        _await_creator(store, deadline)
        try:
            connection = join(first, deadline)
        except (SessionNotFound, LinkLost):
            continue  # it has just ended, or dropped its clients
        # An exit that is not on record yet will be announced on the connection.
        if ended := record.load(store, connection.info.identity):
            connection.close()
            return ended
        record.discard_older(store, connection.info.identity)
        return connection
    raise silent(store.socket, f"could not be joined in {deadline}")


def _await_creator(store: Store, deadline: Deadline) -> None:
    """A session that is still being created has no labels, and would swallow input."""
    if os.path.exists(store.path("lock")):
        with store.naming(deadline) as held:
            if not held:
                raise SessionUnreachable(
                    f"session {store.name!r} is still being created: try again"
                )
