"""`Session.resize`: changing the terminal's size, so that the recorder and the mirror follow."""

from .._daemon import control
from .._deadline import Deadline
from .._errors import SessionExited, SessionNotFound
from .._host.device import Device
from .._host.store import Store
from .._output.reader import Reader
from .._output.tape import Tape
from .._values import Size
from .mirror import Mirror


def resize(
    store: Store,
    reader: Reader,
    tape: Tape,
    device: Device,
    mirror: Mirror,
    size: Size,
    deadline: Deadline,
) -> bool:
    """Returns False, and changes nothing, if somebody else leads."""
    reader.ping(deadline)
    before = device.size()
    tape.nudge_recorder(deadline)  # so that it lays earlier output out at the old size
    try:
        resized = control.resize(store, reader.identity, size, deadline)
    except SessionNotFound:
        raise SessionExited(f"the program in session {store.name!r} ended") from None
    tape.nudge_recorder(deadline)
    if before not in (None, size) or not resized:
        return resized
    # The size tells nothing, so any other client is taken to lead.
    if reader.others(deadline):
        return False
    mirror.assume_size(size)
    return True
