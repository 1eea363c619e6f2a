"""Waiting for text in the output."""

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._output.matching import Pattern
from .._output.reader import Reader
from .._output.stream import Stream
from .._screen.poller import Poller
from .._values import Match


def expect(
    reader: Reader,
    poller: Poller,
    stream: Stream,
    patterns: tuple[Pattern, ...],
    deadline: Deadline,
) -> Match:
    with stream.searching(patterns) as search:
        if match := stream.wait(search, deadline):
            return match
        hint = "" if reader.over or search.unfinished else _screen_hint(poller, patterns)
        raise stream.failure(search, deadline, hint)


def _screen_hint(poller: Poller, patterns: tuple[Pattern, ...]) -> str:
    try:
        visible = poller.screen(Deadline(0.1)).find(patterns)
    except WaitTimeout:
        return " The daemon is slow to give the screen; for text already there, use wait_for()."
    except SessionExited:
        return ""
    return (
        " It is on the screen: expect() sees only new output, so use wait_for()." if visible else ""
    )
