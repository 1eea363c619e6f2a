"""Waiting for text in the output, for text on the screen, and for stillness."""

import math
import re
import time
from collections.abc import Callable

from .._deadline import Deadline
from .._errors import SessionExited, WaitTimeout
from .._output import matching
from .._output.matching import Pattern
from .._output.stream import Stream
from .._screen.screen import Screen, shown
from .._values import Match
from .parts import Parts

_INPUT_CHECK = 0.02
_REACTION = 2.0  # how long a program that has printed nothing since an input may still do so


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


def wait_idle(
    parts: Parts, quiet: float, ignore: tuple[Pattern, ...], deadline: Deadline
) -> Screen:
    reader, poller, masked = parts.reader, parts.poller, _masker(ignore)
    text, still_since = None, math.inf
    while True:
        over, offset = reader.over, reader.output.end
        waiting = not over and _awaits_reaction(parts)
        due = max(still_since, parts.sender.last_input.time) + quiet
        ripe = not waiting and time.monotonic() >= due
        screen = poller.screen(deadline.at_least(0.25), fresh=ripe)
        visible = masked(screen)
        if over and not reader.status:
            reader.check()
        if over or (ripe and visible == text):
            return screen
        if waiting or visible != text:
            text, still_since = visible, time.monotonic()
            due = still_since + (_INPUT_CHECK if waiting else quiet)
        if deadline.expired:
            why = "its input went unanswered" if waiting else "the screen kept changing"
            raise WaitTimeout(f"not idle for {quiet:g} s in {deadline}: {why}.{shown(screen)}")
        period = deadline.within(due - time.monotonic())
        if reader.wait_for_output(offset, period):
            reader.wait(lambda: reader.over, period.within(_INPUT_CHECK))


def _awaits_reaction(parts: Parts) -> bool:
    """Whether the program has yet to read this handle's last input, or to answer it."""
    last = parts.sender.last_input
    if last.offset < 0:
        return False
    silent = parts.reader.output.end == last.offset and time.monotonic() < last.time + _REACTION
    return silent or bool(parts.device.unread())


def _masker(ignore: tuple[Pattern, ...]) -> Callable[[Screen], str]:
    masks = [re.compile(re.escape(mask)) if isinstance(mask, str) else mask for mask in ignore]

    def masked(screen: Screen) -> str:
        text = screen.text
        for mask in masks:
            text = mask.sub("", text)
        return text

    return masked
