"""Finding a session by name: its daemon, or failing that its exit record."""

import contextlib

from .._deadline import Deadline
from .._errors import NotOwner, SessionNotFound, SessionUnreachable
from .._host import processes, record
from .._host.store import Store
from .._protocol import labels
from .._protocol.frames import PING
from .connection import Connection, LinkLost, silent
from .dial import dial, redial

_MOST_NUMBERS = 48


def locate(
    store: Store,
    owner: str | None,
    deadline: Deadline,
    *,
    finished: bool = True,
    output: bool = True,
) -> Connection | record.Record:
    """An open connection to a running session or, with `finished`, the open record of one."""
    found = _find(store, deadline, output)
    if not finished and isinstance(found, record.Record):
        found.close()
        raise SessionNotFound(f"the program in session {store.name!r} has ended: create it again")
    if owner not in (None, actual := found.labels.get(labels.OWNER)):
        found.close()
        whose = f"belongs to {actual!r}" if actual else "has no owner"
        raise NotOwner(f"session {store.name!r} {whose}, not {owner!r}: choose another name")
    return found


def _find(store: Store, deadline: Deadline, output: bool) -> Connection | record.Record:
    for _ in deadline.polls():
        try:
            first = dial(store.socket, deadline)
        except SessionNotFound:
            if ended := record.load(store):
                return ended
            raise
        first.close()
        store.prepare()
        try:
            connection = join(store, first, deadline, output=output)
        except (SessionNotFound, LinkLost):
            continue  # it has just ended, or dropped its clients
        # An exit that is not on record yet will be announced on the connection.
        if ended := record.load(store, connection.info.identity):
            connection.close()
            return ended
        record.discard_older(store, connection.info.identity)
        return connection
    raise silent(store.socket, f"could not be joined in {deadline}")


def join(
    store: Store,
    first: Connection,
    deadline: Deadline,
    *,
    dropped: bool = False,
    output: bool = True,
) -> Connection:
    """A connection to keep, to the session that `first` greeted, which cannot be the leader.

    `zmx detach` forgets to clear the leader, which the daemon knows by descriptor number, so a
    new client can inherit the lead. Closing one that has that number clears it. So we first take
    all the low numbers together, and give them back: many more if we were `dropped` ourselves.
    """
    # Holding the name keeps such bursts from overflowing the daemon's backlog. It also waits out
    # a creator, whose session has no labels yet and would swallow input.
    with store.naming(deadline) as held:
        if not held:
            raise SessionUnreachable(f"session {store.name!r} is still being set up: try again")
        if _is_abandoned(store, first.info.root):
            raise LinkLost
        count = _MOST_NUMBERS if dropped else min(15 + first.info.clients, _MOST_NUMBERS)
        with Connection(store.socket, first.dialect) as lowest:
            with contextlib.ExitStack() as stack:
                for _ in range(count):
                    last = stack.enter_context(Connection(store.socket, first.dialect))
                last.request(PING, deadline=deadline)
            # Once they are free again, ours is a low number too, which the next burst will reach.
            for _ in range(2):
                lowest.request(PING, deadline=deadline)
        return redial(store.socket, first.info.identity, deadline, first.dialect, output=output)


def _is_abandoned(store: Store, root: int) -> bool:
    """Whether the creator died with the program held back, so that the session is going."""
    gates = (store.path(kind.removesuffix("-in")) for kind in store.kinds() if kind.endswith("-in"))
    return any(gate in processes.command_line(root) for gate in gates)
