"""`write_asciicast`: a session as a recording in asciicast version 2, which asciinema plays."""

import codecs
import contextlib
import itertools
import json
import time
from collections.abc import Iterator
from typing import IO

from . import (
    Event,
    Events,
    Gap,
    Output,
    Resized,
    Session,
    SessionExited,
    SessionUnreachable,
    WaitTimeout,
)

_REPAINT_TRIES = 5
_MOST_CROSSING = 100  # events to take before the next try, so that a flood cannot hold that off


def write_asciicast(
    session: Session, file: IO[str], *, since: int | None = 0, follow: bool = False
) -> None:
    """Write a session's output, with its real timing and sizes, as an asciicast.

    Output that is not held becomes a marker in the recording.

    Args:
        session: A session that is live or has finished.
        file: A text file that is open for writing, in UTF-8.
        since: The position to start after. None starts now, with a picture of the terminal.
        follow: Whether to go on recording until the program ends or the handle is closed.

    Raises:
        OSError: The file cannot be written.
        SessionExited: The daemon crashed while it was followed. The file has the output up to then.
    """
    timeline = _timeline(session, since, follow)
    head = []
    for began, event in timeline:  # which always has a size, at most a gap ahead of it
        head.append((began, event))
        if isinstance(event, Resized):
            size = event.size
            break
    header = {"version": 2, "width": size[1], "height": size[0], "timestamp": int(began)}
    file.write(json.dumps(header | {"title": session.name}) + "\n")

    decoder, elapsed = codecs.getincrementaldecoder("utf-8")("replace"), 0.0
    for moment, item in itertools.chain(head, timeline):
        elapsed = max(elapsed, round(moment - began, 6))  # the clock can be set back
        kind = text = ""
        if isinstance(item, Output):
            kind, text = "o", decoder.decode(item.data)
        elif isinstance(item, Gap):
            decoder.reset()
            kind, text = "m", "gap: output was lost"
        elif isinstance(item, Resized) and item.size != size:
            size = item.size
            kind, text = "r", f"{size[1]}x{size[0]}"
        if text:
            file.write(json.dumps([elapsed, kind, text], ensure_ascii=False) + "\n")


def _timeline(
    session: Session, since: int | None, follow: bool
) -> Iterator[tuple[float, Event | Resized]]:
    """The recorded past, and then the present, each event with its Unix time."""
    position, is_unknown = (session.position, True) if since is None else (since, False)
    for moment, recorded in () if since is None else session.replay(since):
        yield moment, recorded
        position, is_unknown = recorded.position, isinstance(recorded, Gap)
    yield time.time(), Resized(session.size)
    if is_unknown and not follow:
        yield from ((time.time(), picture) for picture in _picture(session))
    elif follow:
        events = session.events(Output, Gap, since=position)
        for event in _live(session, events, repaint=is_unknown):
            moment = time.time()
            with contextlib.suppress(SessionUnreachable):  # closed, or its host is away just now
                yield moment, Resized(session.size)
            yield moment, event


def _live(session: Session, events: Events, *, repaint: bool) -> Iterator[Event]:
    if repaint:
        yield from _repaint(session, events)
    for event in events:
        yield event
        if isinstance(event, Gap):
            yield from _repaint(session, events)


def _repaint(session: Session, events: Events) -> Iterator[Event]:
    """Draw the terminal anew, if possible at a moment when no output is on its way."""
    for _ in range(_REPAINT_TRIES):
        yield from _picture(session)
        crossed = 0
        with contextlib.suppress(WaitTimeout):
            while crossed < _MOST_CROSSING and (event := events.get(0)):
                yield event  # the picture may already have held this
                crossed += 1
        if not crossed:
            return


def _picture(session: Session) -> Iterator[Output]:
    with contextlib.suppress(SessionExited):  # it ended, and left no history
        yield Output(b"\x1bc" + session.history("vt").encode())
