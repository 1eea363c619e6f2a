"""Clicks, turns of the wheel and drags, in the encoding that the program asked for."""

from collections.abc import Callable

from .._deadline import Deadline
from .._errors import InputRefused, InvalidArgument
from .._host.device import Device
from .._output.matching import Patterns, as_tuple
from .._output.reader import Reader
from .._screen.pointer import BUTTONS, MOTION, PRESS, RELEASE, WHEEL_DOWN, WHEEL_UP, Place, Pointer
from .._screen.poller import Poller
from .._screen.waits import ScreenWaits
from .._values import Match
from .sender import Sender

Target = Match | Place | Patterns

MOST_LINES = 10_000


class Mouse:
    """Each action is encoded whole before any of it is sent, and goes as one input."""

    def __init__(self, reader: Reader, poller: Poller, sender: Sender, device: Device) -> None:
        self._reader, self._poller, self._sender, self._device = reader, poller, sender, device

    def click(self, target: Target, button: str, deadline: Deadline) -> None:
        number, place = _number(button), self._place(target, deadline)
        self._send(lambda pointer: click(pointer, place, number), deadline)

    def scroll(self, lines: int, at: Target | None, deadline: Deadline) -> None:
        if not isinstance(lines, int) or abs(lines) > MOST_LINES:
            raise InvalidArgument(f"scroll by a whole number of lines, at most {MOST_LINES}")
        place = None if at is None else self._place(at, deadline)
        self._send(lambda pointer: scroll(pointer, lines, place), deadline)

    def drag(self, start: Target, end: Target, button: str, deadline: Deadline) -> None:
        number = _number(button)
        first, last = self._place(start, deadline), self._place(end, deadline)
        self._send(lambda pointer: drag(pointer, first, last, number), deadline)

    def _place(self, target: Target, deadline: Deadline) -> Place:
        match target:
            case (int(row), int(column)) | Match(row=int(row), column=int(column)):
                return row, column
            case Match():
                raise InvalidArgument("this match has no place: use one from wait_for() or find()")
        waits = ScreenWaits(self._reader, self._poller)
        return self._place(waits.match(as_tuple(target), {}, deadline), deadline)

    def _send(self, encode: Callable[[Pointer], bytes], deadline: Deadline) -> None:
        self._reader.ping(deadline)  # a program that has just given the mouse up would see text
        with self._poller.emulator(deadline) as emulator:
            data = encode(Pointer(emulator, self._device.pixels()))
        self._sender.send(data, deadline)


def click(pointer: Pointer, place: Place, button: int) -> bytes:
    """A press, and the release if the program asked for releases."""
    return _required(pointer, PRESS, button, place) + pointer.report(RELEASE, button, place)


def scroll(pointer: Pointer, lines: int, place: Place | None) -> bytes:
    """So many steps of the wheel, downwards if positive, over `place` or the screen's middle."""
    rows, columns = pointer.size
    wheel = WHEEL_DOWN if lines > 0 else WHEEL_UP
    return _required(pointer, PRESS, wheel, place or (rows // 2, columns // 2)) * abs(lines)


def drag(pointer: Pointer, start: Place, end: Place, button: int) -> bytes:
    """A press, a move through each cell on the way if the program asked for moves, a release."""
    press = _required(pointer, PRESS, button, start)
    release = _required(pointer, RELEASE, button, end)
    down, right = end[0] - start[0], end[1] - start[1]
    steps = max(abs(down), abs(right))
    way = (
        (start[0] + round(down * step / steps), start[1] + round(right * step / steps))
        for step in range(1, steps + 1)
    )
    return press + b"".join(pointer.report(MOTION, button, place) for place in way) + release


def _number(button: str) -> int:
    if button not in BUTTONS:
        raise InvalidArgument(f"button {button!r}: use one of {', '.join(BUTTONS)}")
    return BUTTONS[button]


def _required(pointer: Pointer, action: int, button: int, place: Place) -> bytes:
    if not all(0 <= at < length for at, length in zip(place, pointer.size, strict=True)):
        raise InvalidArgument(f"a screen of {pointer.size} has no cell {place}")
    if data := pointer.report(action, button, place):
        return data
    if pointer.report(action, button, (0, 0)):
        raise InputRefused(f"the program asked for a mouse encoding that cannot reach {place}")
    if pointer.report(PRESS, BUTTONS["left"], (0, 0)):
        raise InputRefused("the program has asked only for clicks of the mouse")
    raise InputRefused("the program has not asked for the mouse: wait until it has, or use keys")
