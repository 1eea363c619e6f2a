"""A `Match` whose long `before` stays on the far host until somebody reads it."""

import functools
import weakref
from collections.abc import Callable
from typing import Any

import attrs

from .._errors import OutputLost, SessionExited, SessionUnreachable, WaitTimeout
from .._values import Match
from . import codec

_SEARCH = 5.0  # seconds in which to go through the recorded output again


class Before:
    """The far process holds the text. If that process has gone, `again(timeout)` finds it anew."""

    def __init__(
        self,
        zmx: Any,
        again: Callable[[float], tuple[Match, Any]],
        key: str,
        size: int,
        checksum: int,
    ) -> None:
        self._zmx, self._key, self._size, self._checksum = zmx, key, size, checksum
        self._again = again
        self._release = weakref.finalize(self, zmx._host.tell, "forget", key)

    @functools.cached_property
    def text(self) -> str:
        text: str | None = self._zmx._ask(":held", self._key)
        if text is None:
            try:
                text = self._again(_SEARCH)[0].before[-self._size :]
            except SessionUnreachable:
                raise
            except (WaitTimeout, SessionExited):
                pass
            if text is None or codec.checksum(text) != self._checksum:
                raise OutputLost("the link dropped, and what came before this match is not kept")
        self._release()
        return text


class _FarMatch(Match):
    """It compares, hashes and pickles as the plain `Match` that it stands for."""

    _before: Before

    def __getattr__(self, name: str) -> str:  # called for `before`, whose slot is left empty
        if name != "before":
            raise AttributeError(name)
        return self._before.text

    def __reduce__(self) -> tuple[Any, ...]:
        return Match, attrs.astuple(self, recurse=False)

    def __eq__(self, other: object) -> bool:
        return bool(Match(*self.__reduce__()[1]) == other)

    __hash__ = Match.__hash__

    def __repr__(self) -> str:
        return f"<Match index={self.index} text={self.text!r}, with `before` on another host>"


def far_match(match: Match, before: Before) -> Match:
    far = object.__new__(_FarMatch)
    for name, value in (attrs.asdict(match, recurse=False) | {"_before": before}).items():
        if name != "before":
            object.__setattr__(far, name, value)
    return far
