"""Waiting for text in the output."""

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._output.matching import Pattern
from .._output.stream import Stream
from .._values import Match
from .parts import Parts


def expect(
    parts: Parts, stream: Stream, patterns: tuple[Pattern, ...], deadline: Deadline
) -> Match:
    with stream.searching(patterns) as search:
        if match := stream.wait(search, deadline):
            return match
        hint = "" if parts.reader.over or search.unfinished else _screen_hint(parts, patterns)
        raise stream.failure(search, deadline, hint)


def _screen_hint(parts: Parts, patterns: tuple[Pattern, ...]) -> str:
    try:
        visible = parts.poller.screen(Deadline(0.1)).find(patterns)
    except WaitTimeout:
        return " The daemon is slow to give the screen; for text already there, use wait_for()."
    except SessionExited:
        return ""
    return (
        " It is on the screen: expect() sees only new output, so use wait_for()." if visible else ""
    )
