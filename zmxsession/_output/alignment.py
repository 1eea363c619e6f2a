"""Where in a handle's own stream the recorder is.

Both get the same frames, but began at different moments. The handle asks the recorder for its
position between two requests to the daemon. If no output came between those, that is the place.
Otherwise it asks again for a *barrier*: an empty Output frame, which the daemon passes to every
client and no terminal shows.
"""

import contextlib
from collections.abc import Iterator

from .._daemon.connection import LinkLost
from .._deadline import Deadline
from .._errors import WaitTimeout
from .._host import mailbox, processes
from .._host.store import Store, lock, unlock
from .._log import logger
from .._protocol.fields import Fields
from .._protocol.frames import PING
from .reader import Reader

_log = logger(__name__)

_TURN_WAIT = 2.0  # for other handles to finish asking; one that takes longer may be stopped


class RecorderSilent(WaitTimeout):
    """The recorder is there, but has not answered."""


def consult(
    reader: Reader, store: Store, words: list[str], deadline: Deadline, *, if_stopped: bool = False
) -> tuple[int, Fields] | None:
    """The recorder's reply, and the handle's offset that it holds for. None if there is none.

    A recorder that is stopped is waited for only with `if_stopped`.
    """
    root, received = reader.root, reader.output

    def is_patient() -> bool:
        stopped = not if_stopped and reader.proof and processes.is_stopped(root)
        return not (stopped or deadline.expired or reader.over)

    barrier: list[str] = []
    while True:
        try:
            with (
                _turn_for_barrier(store, reader, deadline) if barrier else contextlib.nullcontext()
            ):
                drops = received.drops
                before, count = _present(reader, deadline), received.barrier_count
                reply = mailbox.ask(store, root, words + barrier, is_patient)
                if reply is None:
                    return None
                after = _present(reader, deadline)
        except LinkLost:
            continue
        except TimeoutError as error:
            reader.check()
            if isinstance(error, WaitTimeout):  # it is the daemon that is silent
                raise
            break
        with reader.lock:
            marked = {at for number, at in received.barriers if barrier and number > count}
            unbroken = received.drops == drops
        # Another handle's barrier can fall between ours and our requests, and make it unclear.
        places = {before} if before == after else marked
        if len(places) == 1 and unbroken:
            return places.pop(), reply
        if deadline.expired:
            break
        barrier = [mailbox.BARRIER]
    _log.debug("the recorder of %r did not answer", store.name)
    raise RecorderSilent(
        f"the recorder of session {store.name!r} (process {root}) is stopped or far behind: "
        "send it SIGCONT, or try again"
    )


@contextlib.contextmanager
def _turn_for_barrier(store: Store, reader: Reader, deadline: Deadline) -> Iterator[None]:
    """Handles that asked together would spoil each other's barriers, again and again."""
    with store.open(f"barrier-{reader.root}") as file:
        lock(file, deadline.within(_TURN_WAIT), check=reader.check)
        try:
            yield
        finally:
            unlock(file)


def _present(reader: Reader, deadline: Deadline) -> int:
    (reply,) = reader.post(PING, deadline=deadline)
    reader.result(reply, deadline)
    return reply.offset + reply.held
