"""The frozen values that `Session.events` yields."""

import attrs

from ._values import ExitStatus


@attrs.frozen
class Output:
    """Bytes as the terminal gave them; a character may be split between two events."""

    data: bytes


@attrs.frozen
class Osc:
    """One whole operating-system command: `ESC ] code ; payload BEL`."""

    code: int
    payload: str


@attrs.frozen
class ScreenAppended:
    """The history only grew, by this text."""

    text: str


@attrs.frozen
class ScreenReset:
    """The screen was rewritten, or is seen for the first time; this is all of it."""

    text: str


@attrs.frozen
class Gap:
    """Output was lost here: the connection dropped, or the consumer fell too far behind."""


@attrs.frozen
class Exited:
    """The program ended. This is the last event."""

    status: ExitStatus


Event = Output | Osc | ScreenAppended | ScreenReset | Gap | Exited
