"""Patterns, and finding the earliest of them in a text."""

import re
from collections.abc import Sequence

from .._errors import InvalidArgument
from .._values import Match

Pattern = str | re.Pattern[str]
Patterns = Pattern | Sequence[Pattern]


def as_tuple(patterns: Patterns) -> tuple[Pattern, ...]:
    several = tuple(patterns) if isinstance(patterns, list | tuple) else (patterns,)
    for pattern in several:
        if not isinstance(pattern.pattern if isinstance(pattern, re.Pattern) else pattern, str):
            raise InvalidArgument("a pattern is a str, or what `re.compile` makes of one")
    if not several:
        raise InvalidArgument("give at least one pattern")
    return several


def describe(patterns: tuple[Pattern, ...]) -> str:
    return " or ".join(map(repr, patterns))


def find(patterns: tuple[Pattern, ...], text: str) -> Match | None:
    """The earliest match. Of two at one place, the first listed wins."""
    best = None
    for index, pattern in enumerate(patterns):
        if isinstance(pattern, str):
            at = text.find(pattern)
            if at >= 0 and (best is None or at < len(best.before)):
                best = Match(index, pattern, text[:at])
        elif (found := pattern.search(text)) and (best is None or found.start() < len(best.before)):
            best = Match(index, found[0], text[: found.start()], found.groups())
    return best
