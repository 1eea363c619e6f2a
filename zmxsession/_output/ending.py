"""How a session ended, as a handle learns it from the exit record."""

import contextlib
import os

from .._deadline import Deadline
from .._errors import SessionExited
from .._host import mailbox
from .._host.record import Record
from .._host.store import Store
from .._values import ExitStatus

_RECORD_WAIT = 10.0  # for the recorder to finish the exit record
_CRASH_WAIT = 2.0  # and to begin one, once its daemon has died


def status_of(ended: Record | None) -> ExitStatus:
    code = ended.returncode if ended else None
    return ExitStatus(code, None) if code is None or code >= 0 else ExitStatus(None, -code)


def exit_error(name: str, status: ExitStatus) -> SessionExited:
    how = "" if status.code is None else f" with code {status.code}"
    how += "" if status.signal is None else f" by signal {status.signal}"
    return SessionExited(f"the program in session {name!r} ended{how}")


def crash_error(name: str, ended: Record | None) -> SessionExited:
    remains = "; what was recorded can still be read" if ended else ""
    return SessionExited(
        f"the daemon of session {name!r} crashed or was killed, which ended the program{remains}"
    )


def await_crash_record(store: Store, root: int, life: Deadline) -> None:
    """Wait until the recorder, if there is one, has made the exit record of its own file."""
    for _ in Deadline(_CRASH_WAIT).polls():
        if life.expired or not os.path.exists(store.path(mailbox.recorder_kind(root))):
            return


def complete(store: Store, ended: Record, life: Deadline, *, was_connected: bool) -> None:
    """Read the rest of a record, and close it. What was not stored, the recorder may still have."""
    deadline = Deadline(_RECORD_WAIT)

    def is_patient() -> bool:
        return not (deadline.expired or life.expired)

    with contextlib.closing(ended), contextlib.suppress(OSError):
        ended.complete(deadline)
        if was_connected and not ended.has("vt"):
            ended.fields |= mailbox.ask(store, ended.identity[0], [], is_patient) or {}
