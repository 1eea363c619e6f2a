"""Finding a session by name: its daemon, or failing that its exit record."""

import contextlib

from .._deadline import Deadline
from .._errors import NotOwner, SessionNotFound, SessionUnreachable
from .._host import processes, record
from .._host.store import Store
from .._log import logger
from .._protocol import labels
from .._protocol.frames import PING, Dialect
from .connection import Connection, LinkLost, silent
from .dial import Identity, dial, redial

_log = logger(__name__)

# How many descriptor numbers `_clear_leader` takes: at most, and besides one for each client.
_MOST_NUMBERS, _SPARE_NUMBERS = 48, 15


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
                _log.debug("%r has no daemon, so its exit record is opened", store.name)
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
        _log.debug("joined %r, which speaks %s", store.name, connection.dialect.value)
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
    """A connection to keep, to the session that `first` greeted, which cannot be the leader."""
    # Holding the name keeps such bursts from overflowing the daemon's backlog. It also waits out
    # a creator, whose session has no labels yet and would swallow input.
    with store.naming(deadline) as held:
        if not held:
            raise SessionUnreachable(f"session {store.name!r} is still being set up: try again")
        if _is_abandoned(store, first.info.root):
            raise LinkLost
        if first.dialect is Dialect.OLD:
            likely = min(first.info.clients + _SPARE_NUMBERS, _MOST_NUMBERS)
            _clear_leader(store, _MOST_NUMBERS if dropped else likely, deadline)
        return redial(store.socket, first.info.identity, deadline, first.dialect, output=output)


def rejoin(store: Store, identity: Identity, deadline: Deadline) -> Connection:
    """A connection to keep, after one was dropped. Raises SessionNotFound if it is over."""
    for _ in deadline.polls(0.1):
        with contextlib.suppress(SessionUnreachable):
            with redial(store.socket, identity, deadline) as first:
                pass
            return join(store, first, deadline, dropped=True)
    raise silent(store.socket, f"could not be joined in {deadline}")


def _clear_leader(store: Store, count: int, deadline: Deadline) -> None:
    """Take the daemon's lowest `count` descriptor numbers together, and give them back.

    Before 1.0, `zmx detach` forgets to clear the leader, which the daemon knows by descriptor
    number. So a new client can inherit the lead. Closing one that has that number clears it.
    """
    with Connection(store.socket) as lowest:
        with contextlib.ExitStack() as stack:
            for _ in range(count):
                last = stack.enter_context(Connection(store.socket))
            last.request(PING, deadline=deadline)
        # Once they are free again, ours is a low number too, which the next burst will reach.
        for _ in range(2):
            lowest.request(PING, deadline=deadline)


def _is_abandoned(store: Store, root: int) -> bool:
    """Whether the creator died with the program held back, so that the session is going."""
    gates = (store.path(kind.removesuffix("-in")) for kind in store.kinds() if kind.endswith("-in"))
    return any(gate in processes.command_line(root) for gate in gates)
