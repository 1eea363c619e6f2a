"""`submit`: text, a pause and Enter, as one unit against other senders."""

import contextlib
import time
from collections.abc import Callable

from .._deadline import Deadline
from .._errors import DeliveryUnknown, InputRefused, WaitTimeout
from .._input.turn import Turn
from .parts import Parts

_ERASE = b"\x15"  # Ctrl-U: to the start of the line, and once there, the line break
_ERASE_WAIT = 1.0
_MOST_LINES = 10_000


def type_draft(turn: Turn, data: bytes) -> None:
    """Write text whose Enter is still to come, and say so in case this process dies."""
    book, before = turn.book, turn.book.draft
    book.draft, book.entered = before + data.count(b"\n") + 1, False
    try:
        turn.write(data)
    finally:
        if not turn.touched:
            book.draft = before
            book.save()


def enter_draft(turn: Turn, key: bytes, *, done: bool = True) -> None:
    turn.book.entered = True
    turn.write(key)
    if done:
        turn.book.draft = 0
        turn.book.save()


def erase_draft(parts: Parts, turn: Turn, deadline: Deadline) -> None:
    """Take back what an earlier call typed and never submitted."""
    book = turn.book
    if not book.draft:
        return
    turn.drain()
    modes = parts.device.modes()
    canonical = bool(modes and modes.canonical)
    before = parts.poller.screen(deadline).text
    turn.write(_ERASE * (1 if canonical else 2 * min(book.draft, _MOST_LINES) - 1))
    turn.drain()
    turn.touched, turn.acknowledged = False, 0  # the caller's own input is yet to begin
    screens = parts.poller.watch(deadline.within(_ERASE_WAIT))
    if not (canonical or book.entered or any(screen.text != before for screen in screens)):
        raise InputRefused(
            "an earlier text was typed but never submitted, and Ctrl-U did not visibly erase it: "
            "look at the screen, then call interrupt(), or press C-u or Enter"
        )
    book.draft = 0
    book.save()


def submit(
    parts: Parts,
    data: bytes,
    key: bytes,
    pause: float,
    confirm: Callable[[], object] | None,
    attempts: int,
    deadline: Deadline,
) -> None:
    def let_it_in() -> None:
        # A key that comes in the same read as the text, or right after it, is taken for text.
        turn.drain()
        time.sleep(pause)
        turn.check_interrupt()

    with parts.sender.file() as file, parts.sender.turn(file, deadline) as turn:
        erase_draft(parts, turn, deadline)
        type_draft(turn, data)
        let_it_in()
        if confirm is None:
            return enter_draft(turn, key)
        for _ in range(attempts):
            enter_draft(turn, key, done=False)
            let_it_in()
            with contextlib.suppress(WaitTimeout):  # as from a wait_for() in the callback
                if confirm():
                    return enter_draft(turn, b"")
        raise DeliveryUnknown(
            f"the text was typed, but {attempts} presses were not confirmed: look at the screen",
            turn.acknowledged,
        )
