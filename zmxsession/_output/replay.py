"""The session's past, with its times and sizes."""

import re
from collections.abc import Iterator

from .._events import Gap, Output, Resized
from .._values import Size
from .transcript import Segment, Transcript

# A reset, or the modes of the alternate screen, among any others.
_SCREEN_SWITCH = re.compile(rb"\x1b(?:c|\[\?(?:[0-9;]*;)?(?:47|1047|1049)(?:;[0-9;]*)?([hl]))")
# A reset, or a change of the rows that scroll.
_REGION = re.compile(rb"\x1b(?:c|\[[0-9;]*r)")


def replay(
    transcript: Transcript, position: int, stop: int
) -> Iterator[tuple[float, Output | Resized | Gap]]:
    """What was recorded between two positions, beginning with the size at the first."""
    size, time, position = None, 0.0, transcript.resolve(position, stop)
    while position != stop:
        segment = transcript.find(position)
        if segment is None or max(segment.start, position) >= stop:
            yield time, Gap(position=stop)
            return
        if segment.start > position:
            position = segment.start
            yield segment.entries[0][1], Gap(position=position)
        ends = [start for start, _, _ in segment.entries[1:]] + [segment.end]
        shown = segment.entries[0][2]
        for (start, time, state), end in zip(segment.entries, ends, strict=True):
            shown = state or shown
            if shown and not state and max(start, position) < min(end, stop):
                if shown[:2] != size:
                    size = shown[:2]
                    yield time, Resized(size, position=position)
                data, position = segment.read(position, min(end, stop)), min(end, stop)
                yield time, Output(data, position=position)


def pieces(segment: Segment, start: int, stop: int) -> Iterator[bytes | Size]:
    """One segment's output between two positions, with its sizes, in as few pieces as can be."""
    for position, _, state in segment.entries:
        if state and start <= position < stop:
            if position > start:
                yield segment.read(start, position)
                start = position
            yield state[:2]
    yield segment.read(start, stop)


def size_at(segment: Segment, position: int) -> Size:
    return [state[:2] for start, _, state in segment.entries if state and start <= position][-1]


def sizes(transcript: Transcript, start: int, stop: int) -> Iterator[tuple[int, Size]]:
    """The size at `start` and each later one, with their positions, as far as they are recorded."""
    while start < stop and (segment := transcript.find(start)) and segment.start <= start:
        yield start, size_at(segment, start)
        for position, _, state in segment.entries:
            if state and start < position < stop:
                yield position, state[:2]
        start = segment.end


def region_at(segment: Segment, position: int) -> bytes:
    """The sequence that last said which rows scroll, unless the size has changed since."""
    sized = max(start for start, _, state in segment.entries if state and start <= position)
    return b"".join(_REGION.findall(segment.read(sized, position))[-1:])


def starts_on_alternate(segment: Segment, position: int) -> bool:
    if switches := _SCREEN_SWITCH.findall(segment.read(segment.start, position)):
        return bool(switches[-1] == b"h")
    state = segment.entries[0][2]
    return bool(state and state[2])
