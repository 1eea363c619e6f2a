"""Clicks, turns of the wheel and drags, in the encoding that the program asked for."""

from .._errors import InputRefused, InvalidArgument
from .._screen import pointer
from .._screen.emulator import Emulator
from .._screen.pointer import MOTION, PRESS, RELEASE

Place = tuple[int, int]

BUTTONS = {"left": pointer.LEFT, "middle": pointer.MIDDLE, "right": pointer.RIGHT}
MOST_LINES = 10_000


def button_number(name: str) -> int:
    if name not in BUTTONS:
        raise InvalidArgument(f"button {name!r}: use one of {', '.join(BUTTONS)}")
    return BUTTONS[name]


def click(emulator: Emulator, place: Place, button: int) -> bytes:
    """A press, and the release if the program asked for releases."""
    press = _required(emulator, PRESS, button, place)
    return press + pointer.report(emulator, RELEASE, button, place)


def scroll(emulator: Emulator, lines: int, place: Place | None) -> bytes:
    """So many steps of the wheel, downwards if positive, over `place` or the screen's middle."""
    if not isinstance(lines, int) or abs(lines) > MOST_LINES:
        raise InvalidArgument(f"scroll by a whole number of lines, at most {MOST_LINES}")
    rows, columns = emulator.size
    wheel = pointer.WHEEL_DOWN if lines > 0 else pointer.WHEEL_UP
    return _required(emulator, PRESS, wheel, place or (rows // 2, columns // 2)) * abs(lines)


def drag(emulator: Emulator, start: Place, end: Place, button: int) -> bytes:
    """A press, a move through each cell on the way if the program asked for moves, a release."""
    press = _required(emulator, PRESS, button, start)
    release = _required(emulator, RELEASE, button, end)
    down, right = end[0] - start[0], end[1] - start[1]
    steps = max(abs(down), abs(right))
    way = (
        (start[0] + round(down * step / steps), start[1] + round(right * step / steps))
        for step in range(1, steps + 1)
    )
    return press + b"".join(pointer.report(emulator, MOTION, button, at) for at in way) + release


def _required(emulator: Emulator, action: int, button: int, place: Place) -> bytes:
    if not all(0 <= at < length for at, length in zip(place, emulator.size, strict=True)):
        raise InvalidArgument(f"a screen of {emulator.size} has no cell {place}")
    if data := pointer.report(emulator, action, button, place):
        return data
    if pointer.report(emulator, action, button, (0, 0)):
        raise InputRefused(f"the program asked for a mouse encoding that cannot reach {place}")
    if pointer.report(emulator, PRESS, pointer.LEFT, (0, 0)):
        raise InputRefused("the program has asked only for clicks of the mouse")
    raise InputRefused("the program has not asked for the mouse: wait until it has, or use keys")
