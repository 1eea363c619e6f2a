"""Where `expect` looks, as the far process sees it.

The caller owns that fact, since only it knows which replies arrived. Each request says where to
start, and each reply says where its match ended.
"""

import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator

from .._deadline import Deadline
from .._dialogue.job import Job
from .._output.stream import Stream
from .._session import Session

#: The name of a far object, an offset of its own, and what that is to any other.
Place = tuple[str, int, int]

_names: "weakref.WeakKeyDictionary[Session | Job, str]" = weakref.WeakKeyDictionary()
_idle: "weakref.WeakKeyDictionary[Session | Job, Stream]" = weakref.WeakKeyDictionary()
_starts: "weakref.WeakKeyDictionary[Session, int]" = weakref.WeakKeyDictionary()


def start_from(session: Session, position: int) -> None:
    """As `connect(since=position)`, but that waits for the recorder, which input must not."""
    _starts[session] = position


def find_start(session: Session, deadline: Deadline) -> int:
    """The offset from which the handle reads by default. Call this before any such reading."""
    if (position := _starts.get(session)) is not None:
        session._since = session._tape.offset_of(position, deadline.at_least(1))
        _starts.pop(session, None)
    return session._since or 0


def place_of(thing: Session | Job, stream: Stream) -> Place:
    """Where the stream's next search starts."""
    name, offset = _names.setdefault(thing, os.urandom(8).hex()), stream.resume_at
    return name, offset, thing._tape.position_of(offset) if isinstance(thing, Session) else offset


def stream_at(thing: Session | Job, places: Iterable[Place | None], deadline: Deadline) -> Stream:
    """A stream to look at, from the latest of `places`, or else from the start."""
    with consuming(thing, places, deadline) as stream:
        return stream


@contextlib.contextmanager
def consuming(
    thing: Session | Job, places: Iterable[Place | None], deadline: Deadline
) -> Iterator[Stream]:
    """Such a stream, which no other request is given meanwhile.

    The last one is used again if it can be, since it holds text that has been searched.
    """
    if offsets := [_offset(thing, each, deadline) for each in places if each]:
        offset = max(offsets)
    else:
        offset = find_start(thing, deadline) if isinstance(thing, Session) else 0
    stream = _idle.pop(thing, None)
    if not stream or (reached := stream.resume_at) > offset:
        stream = Stream(thing._stream._reader, thing._stream._tape, offset)
    elif reached < offset:
        stream.skip_to(offset)
    try:
        yield stream
    finally:
        _idle[thing] = stream


def _offset(thing: Session | Job, place: Place, deadline: Deadline) -> int:
    name, offset, position = place
    if isinstance(thing, Job) or name == _names.get(thing):
        return offset
    return thing._tape.offset_of(position, deadline.at_least(1))
