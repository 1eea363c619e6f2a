"""Waiting for text in the output and on the screen."""

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._output import matching
from .._output.matching import Pattern
from .._output.stream import Stream
from .._screen.screen import shown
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
        visible = matching.find_on_screen(patterns, parts.poller.screen(Deadline(0.1)).lines)
    except WaitTimeout:
        return " The daemon is slow to give the screen; for text already there, use wait_for()."
    except SessionExited:
        return ""
    return (
        " It is on the screen: expect() sees only new output, so use wait_for()." if visible else ""
    )


def wait_for(parts: Parts, patterns: tuple[Pattern, ...], gone: bool, deadline: Deadline) -> Match:
    for screen in parts.poller.watch(deadline):
        match = matching.find_on_screen(patterns, screen.lines)
        if gone and not match:
            return Match(0, "", screen.text)
        if match and not gone:
            return match
    what = f"{matching.describe(patterns)} did not {'leave' if gone else 'appear on'} the screen"
    try:
        parts.reader.check()
    except SessionExited as error:
        raise SessionExited(f"{error}, and {what}.{shown(screen)}") from None
    raise WaitTimeout(f"{what} in {deadline}.{shown(screen)}")
