"""The frozen values that `Session.events` yields."""

import attrs

from ._values import ExitStatus, Size


@attrs.frozen
class _Positioned:
    position: int = attrs.field(default=0, kw_only=True, eq=False, repr=False)


@attrs.frozen
class Output(_Positioned):
    """A piece of output, as the bytes `data`. A character may be split between two events.

    Like every event, it has a `position`. Pass that to `Session.events` as `since`, with the same
    kinds, to get exactly the events after this one.
    """

    data: bytes


@attrs.frozen
class Osc(_Positioned):
    """One whole escape sequence of the kind that sets a title or carries a hidden message.

    It is printed as ESC ] `code` ; `payload` BEL. `position` is as for `Output`.
    """

    code: int
    payload: str


@attrs.frozen
class ScreenAppended(_Positioned):
    """The scrollback and screen only grew, by this `text`. `position` is as for `Output`."""

    text: str


@attrs.frozen
class ScreenReset(_Positioned):
    """The screen was rewritten, or is seen for the first time.

    `text` is the whole screen. `position` is as for `Output`.
    """

    text: str


@attrs.frozen
class Gap(_Positioned):
    """Output is missing here, because it was not kept or never received.

    `position` is where the output goes on.
    """


@attrs.frozen
class Exited(_Positioned):
    """The program ended with this `status`. It is the last event, and `position` is the end."""

    status: ExitStatus


@attrs.frozen
class Resized(_Positioned):
    """The output after `position` was printed at this `size`. Only `Session.replay` gives it."""

    size: Size


Event = Output | Osc | ScreenAppended | ScreenReset | Gap | Exited
