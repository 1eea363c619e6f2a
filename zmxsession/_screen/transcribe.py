"""`Session.transcript`: a stretch of the tape, as a person read it."""

import codecs
import contextlib
import itertools
from collections.abc import Iterator

from .._deadline import Deadline
from .._errors import InvalidArgument, OutputLost
from .._output import escapes, replay
from .._output.tape import Tape, check_position
from .._values import Size
from .reading import as_read

_READ = 1 << 20
_LONGEST_CHARACTER = 4  # bytes of UTF-8
_RUN_UP = 64 << 10  # bytes; several screenfuls, after which the cursor is where it really was


def transcribe(tape: Tape, since: int, until: int | None, size: Size, deadline: Deadline) -> str:
    """`size` stands in where no recorder noted one."""
    for position in (since, until or 0):
        check_position(position)
    present = tape.present(deadline)
    tape.await_recorder(deadline)
    since = tape.transcript.resolve(since, present)
    stop = present if until is None else tape.transcript.resolve(until, present)
    if since < tape.transcript.first:
        raise OutputLost(
            "`since` is a position of another session, perhaps an earlier one of this name: "
            "pass since=0 for all of this one",
            tape.transcript.first,
        )
    if since > present:
        raise _lost(since, present)
    if stop < since:
        raise InvalidArgument("`until` is before `since`, or is a position of another session")
    first = tape.transcript.find(since)
    alternate, begun, run_up = False, b"", 0
    if first and first.start <= since:
        size, alternate = replay.size_at(first, since), replay.starts_on_alternate(first, since)
    try:
        if since != tape.transcript.first:
            offset = tape.offset_of(since, deadline)
            begun = _begun_before(tape, offset)
            run_up = len(tape.before(offset, _RUN_UP)[0])
        earlier = _earlier(tape, since - run_up, since, deadline)
        pieces = itertools.chain([begun], _pieces(tape, since, min(stop, present), deadline))
        return as_read(size, pieces, alternate=alternate, earlier=earlier)
    finally:
        tape.transcript.release()


def _earlier(tape: Tape, start: int, stop: int, deadline: Deadline) -> Iterator[bytes | Size]:
    """The pieces between two positions, after those that set the terminal up for them."""
    if (segment := tape.transcript.find(start)) and segment.start <= start:
        yield replay.size_at(segment, start)
        yield replay.region_at(segment, start)
    with contextlib.suppress(OutputLost):  # it has only just passed `keep`
        yield from _pieces(tape, start, stop, deadline)


def _begun_before(tape: Tape, offset: int) -> bytes:
    """The start of the sequence or the character that an offset falls inside, if any."""
    earlier, _ = tape.lead_in(offset, b"\x1b", b"\n")
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(earlier[-_LONGEST_CHARACTER:])
    return escapes.unfinished(earlier) or decoder.getstate()[0]


def _pieces(tape: Tape, position: int, stop: int, deadline: Deadline) -> Iterator[bytes | Size]:
    while position < stop:
        segment = tape.transcript.find(position)
        if segment and segment.start <= position:
            yield from replay.pieces(segment, position, min(segment.end, stop))
            position = segment.end
            continue
        # What was not recorded, or not yet, may be in this handle's memory.
        data, offset = tape.read(tape.offset_of(position, deadline), min(stop - position, _READ))
        if not data:
            following = tape.position_of(offset)
            raise _lost(position, min(following, segment.start) if segment else following)
        yield data
        position += len(data)


def _lost(position: int, following: int) -> OutputLost:
    return OutputLost(
        f"the output at position {position} is not held: it passed the session's `keep`, the disk "
        f"was full, or nobody recorded it. Pass since={following} for what follows",
        following,
    )
