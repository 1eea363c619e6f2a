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


def erase_draft(parts: Parts, turn: Turn, deadline: Deadline) -> None:
    """Take back what an earlier call typed and never submitted."""
    ledger = turn.ledger
    if not ledger.draft_lines:
        return
    turn.drain()
    modes = parts.device.modes()
    canonical = bool(modes and modes.canonical)
    before = parts.poller.screen(deadline).text
    turn.write_aside(_ERASE * (1 if canonical else 2 * min(ledger.draft_lines, _MOST_LINES) - 1))
    screens = parts.poller.watch(deadline.within(_ERASE_WAIT))
    if not (canonical or ledger.enter_pressed or any(screen.text != before for screen in screens)):
        raise InputRefused(
            "an earlier text was typed but never submitted, and Ctrl-U did not visibly erase it: "
            "look at the screen, then call interrupt(), or press C-u or Enter"
        )
    ledger.draft_gone()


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
        turn.type_draft(data)
        let_it_in()
        if confirm is None:
            turn.enter_draft(key)
            return turn.ledger.draft_gone()
        for _ in range(attempts):
            turn.enter_draft(key)
            let_it_in()
            with contextlib.suppress(WaitTimeout):  # as from a wait_for() in the callback
                if confirm():
                    return turn.ledger.draft_gone()
        raise DeliveryUnknown(
            f"the text was typed, but {attempts} presses were not confirmed: look at the screen",
            turn.acknowledged,
        )
