"""The frozen values that `Session.events` yields."""

import attrs

from ._values import ExitStatus, Size


@attrs.frozen
class _Positioned:
    #: Pass this as `since`, with the same kinds, for exactly the events after this one.
    position: int = attrs.field(default=0, kw_only=True, eq=False, repr=False)


@attrs.frozen
class Output(_Positioned):
    """Bytes as the terminal gave them; a character may be split between two events."""

    data: bytes


@attrs.frozen
class Osc(_Positioned):
    """One whole operating-system command: `ESC ] code ; payload BEL`."""

    code: int
    payload: str


@attrs.frozen
class ScreenAppended(_Positioned):
    """The history only grew, by this text."""

    text: str


@attrs.frozen
class ScreenReset(_Positioned):
    """The screen was rewritten, or is seen for the first time; this is all of it."""

    text: str


@attrs.frozen
class Gap(_Positioned):
    """Output was lost here: the connection dropped, or the output is no longer held."""


@attrs.frozen
class Exited(_Positioned):
    """The program ended. This is the last event."""

    status: ExitStatus


@attrs.frozen
class Resized(_Positioned):
    """The output from here on was printed at this size. Only `Session.replay` gives it."""

    size: Size


Event = Output | Osc | ScreenAppended | ScreenReset | Gap | Exited
