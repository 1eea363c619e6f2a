"""Which session is whose. Two ids can share a name, so the labels decide."""

import contextlib
import re
from collections.abc import Iterable

from .. import InvalidArgument, NotOwner, Session, SessionNotFound, SessionUnreachable, State, Zmx

TRANSPORT = "botmux.transport"
SESSION = "botmux.session"
LAUNCH_PID = "botmux.launch_pid"
NONCE = "botmux.gate_nonce"
GATE = "botmux-zmx-private-release-gate-v1:"


def session_name(session_id: str) -> str:
    """The name of the session for `session_id`: "bmx-" and the id's first 8 characters.

    Raises `InvalidArgument` unless the id consists of `A-Z a-z 0-9 . _ -`.
    """
    if not re.fullmatch(r"[A-Za-z0-9._-]+", session_id):
        raise InvalidArgument(f"session id {session_id!r}: zmx allows only A-Z a-z 0-9 . _ and -")
    return f"bmx-{session_id[:8]}"


def ownership(session_id: str) -> dict[str, str]:
    return {TRANSPORT: "tail-send-v1", SESSION: session_id}


def row(session_id: str) -> dict[str, str]:
    """The fields by which a dashboard finds the session for `session_id`, alive or not."""
    return {"backendType": "zmx", "backendSessionName": session_name(session_id)}


def connect(session_id: str, zmx: Zmx | None, since: int | None = None) -> Session:
    """A handle on this id's session, live or finished, and on no other."""
    with contextlib.ExitStack() as on_failure:
        session = on_failure.enter_context(
            Session.connect(session_name(session_id), since=since, zmx=zmx)
        )
        if not session.labels.items() >= ownership(session_id).items():
            raise NotOwner(
                f"botmux did not create {session.name!r} for {session_id}, so it was left alone: "
                "close it by hand, or start under another id"
            )
        on_failure.pop_all()
    return session


def check_name(session_id: str, zmx: Zmx) -> None:
    """Refuse the name of another's finished session, which creating a session would replace."""
    if zmx.state(session_name(session_id)) is State.EXITED:
        with contextlib.suppress(SessionNotFound):
            connect(session_id, zmx).close()


def close(session_id: str, *, zmx: Zmx | None = None) -> None:
    """Kill the session for `session_id` in `zmx`. One that is already gone is no error.

    Raises `NotOwner`, and kills nothing, if the name belongs to another session.
    """
    with contextlib.suppress(SessionNotFound), connect(session_id, zmx) as session:
        session.kill()


def attach(session_id: str, *, zmx: Zmx | None = None) -> None:
    """Put this process's terminal on the session for `session_id` in `zmx`.

    It is never created. The errors are those of `Zmx.attach`.
    """
    (zmx or Zmx()).attach(session_name(session_id), labels=ownership(session_id))


def restore(session_ids: Iterable[str], *, zmx: Zmx | None = None) -> dict[str, State]:
    """The `State` of each of `session_ids`, from one listing of `zmx`.

    Leave those that are `UNKNOWN` alone: they may be alive. Raises `InvalidArgument` for a bad id,
    and `ZmxUnavailable` if the socket directory cannot be used.
    """
    try:
        rows = {found.name: found for found in (zmx or Zmx()).list()}
    except SessionUnreachable:  # another host, which does not answer
        return dict.fromkeys(session_ids, State.UNKNOWN)
    states = {}
    for session_id in session_ids:
        found = rows.get(session_name(session_id))
        if found is None or found.labels.get(SESSION, session_id) != session_id:
            states[session_id] = State.MISSING
        elif found.labels.items() >= ownership(session_id).items():
            states[session_id] = found.state
        else:
            states[session_id] = State.MISSING if found.state is State.EXITED else State.UNKNOWN
    return states
