"""`paste` and `submit`: text that arrives as text, in a program that is ready for it."""

import contextlib
import re
from collections.abc import Callable

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, SessionExited, WaitTimeout
from .._host.device import Device
from .._input import keys
from .._input.sender import Sender
from .._input.turn import Turn
from .._output.reader import Reader
from .front import Front
from .line import Line
from .view import View

_QUOTE = b"\x16"  # Ctrl-V
_INNER_TAB = re.compile(rb"\S *\t")
_READ_WAIT = 0.05  # a program that is waiting for a line has read it by then
_BOX_WAIT = 1.0  # for an input box to show what a key did


def as_input(text: bytes, view: View, *, paste: bool, enters: bool = True) -> bytes:
    """What to send so that the program takes `text` as it is. With `enters`, its lines may run."""
    if view.is_python_repl and not view.quotes and not view.canonical and _INNER_TAB.search(text):
        raise InputRefused(r"Python's editor can take a tab inside a line for a key: write \t")
    if paste and view.bracketed:
        return keys.PASTE_START + text + keys.PASTE_END
    acting = rb"[\t\n]" if view.shell and not enters else rb"\t"
    if view.quotes:
        return re.sub(acting, _QUOTE + rb"\g<0>", text)
    has_editor = not view.canonical and (view.prompt or view.bracketed)
    if b"\t" in text and has_editor:
        way = "paste it" if view.bracketed else "use spaces"
        raise InputRefused(f"{view.name} would take a tab in the text for a key: {way}")
    if b"\n" in text and view.shell and not enters:
        raise InputRefused(f"{view.name} takes no pastes, and would run each line: use run()")
    return text


def await_reading(
    turn: Turn, view: View, reader: Reader, device: Device, until: Deadline
) -> int | None:
    """Wait for a line that was entered in canonical mode, with no proof that it was awaited.

    If the program is slow to read it, returns the offset of what it printed after it did.
    """
    with contextlib.suppress(SessionExited):  # the line may have ended the program
        reader.sync(until)
    if any(not device.unread() for _ in until.within(_READ_WAIT).polls()):
        return None
    unread_at = reader.output.end
    for _ in until.polls():
        turn.check_interrupt()
        end = reader.output.end
        if not device.unread() or reader.over:
            _check_modes(view, device)
            return unread_at
        unread_at = end
    raise WaitTimeout(f"the program did not read its input in {until}")


def _check_modes(view: View, device: Device) -> None:
    if view.canonical and device.modes() not in (view.modes, None):
        raise InputRefused("the program changed the terminal's modes, which can discard input")


class Submitter:
    def __init__(self, reader: Reader, device: Device, sender: Sender, front: Front) -> None:
        self._reader, self._device, self._sender, self._front = reader, device, sender, front
        self._drafts = front.drafts

    def paste(self, text: bytes, deadline: Deadline) -> None:
        with self._sender.file() as file, self._sender.turn(file, deadline) as turn:
            view = self._front.await_line(turn, deadline, adding=True)
            turn.write(as_input(text, view, paste=True, enters=False))

    def submit(
        self,
        text: bytes,
        key: Callable[[], bytes],
        *,
        paste: bool,
        pause: float,
        confirm: Callable[[], object] | None,
        attempts: int,
        deadline: Deadline,
    ) -> None:
        """`key` gives the key's bytes, which depend on the modes of a program that is ready."""
        with self._sender.file() as file, self._sender.turn(file, deadline) as turn:
            view = self._type(turn, text, paste, pause, deadline)
            typed = self._drafts.line(turn, deadline) if text and view.is_box else None
            for attempt in range(attempts):
                turn.enter_draft(press := key())
                if confirm:
                    taken = self._is_confirmed(turn, pause, confirm)
                elif typed and typed.boxed and typed.has_draft and press.startswith(b"\r"):
                    taken = self._leaves_box(turn, typed, _BOX_WAIT * 2**attempt, deadline)
                else:
                    taken = True
                if taken:
                    turn.ledger.draft_gone()
                    break
            else:
                raise DeliveryUnknown(
                    f"the text was typed, but {attempts} presses were not confirmed: "
                    "look at the screen",
                    turn.acknowledged,
                )
            if view.canonical and not view.watching and confirm is None:
                await_reading(turn, view, self._reader, self._device, deadline)

    def _type(self, turn: Turn, text: bytes, paste: bool, pause: float, deadline: Deadline) -> View:
        """Get the text alone onto the line. Returns the view from before it."""
        while True:
            view = self._front.await_line(turn, deadline, adding=not text)
            turn.type_draft(as_input(text, view, paste=paste))
            # A key that comes in the same read as the text, or right after it, is taken for text.
            turn.drain()
            if text.strip() and view.is_box:
                self._await_box(turn, lambda line: line and line.has_draft, _BOX_WAIT, deadline)
            if self._drafts.guard(turn, text, view, pause, deadline):
                turn.check_interrupt()
                _check_modes(view, self._device)
                return view

    def _is_confirmed(self, turn: Turn, pause: float, confirm: Callable[[], object]) -> bool:
        with contextlib.suppress(SessionExited):
            turn.drain()
        self._reader.wait(lambda: self._reader.closed, Deadline(pause))
        turn.check_interrupt()
        with contextlib.suppress(WaitTimeout):  # as from a wait_for() in the callback
            return bool(confirm())
        return False

    def _leaves_box(self, turn: Turn, typed: Line, wait: float, deadline: Deadline) -> bool:
        """An agent that is starting or overloaded can ignore Enter, or take it for a line feed."""

        def has_left(line: Line | None) -> bool:
            return line != typed and not (line and line.above and not line.before)

        with contextlib.suppress(SessionExited):  # as after "/exit"
            return self._await_box(turn, has_left, wait, deadline)
        return True

    def _await_box(
        self, turn: Turn, wanted: Callable[[Line | None], object], wait: float, deadline: Deadline
    ) -> bool:
        """Wait for such a line. Returns False if the agent is idle without it after `wait` s."""
        period = deadline.within(wait)
        while not self._reader.over:
            self._drafts.await_line(turn, wanted, period)
            view = self._front.look(deadline)  # also completes a screen that was half drawn
            if wanted(self._drafts.line(turn, deadline.at_least(1))):
                break
            if deadline.expired:
                raise WaitTimeout(f"the input box did not act on the input in {deadline}")
            if period.expired:
                if not view.pending and view.watching is not False:
                    return False
                period = deadline.within(_BOX_WAIT)
        return True
