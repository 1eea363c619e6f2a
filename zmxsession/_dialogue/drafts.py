"""Our own text on the input line, between typing it and its Enter.

Nothing can keep a person from typing meanwhile. So the line is watched until the Enter, and if
their keys join the text, the text is taken out again and the line is left to them. The program can
take the text away too: an agent opens a dialog, or a program that was starting discards its input.
"""

import re
from collections.abc import Callable

from .._deadline import Deadline
from .._errors import InputRefused
from .._host.device import Device
from .._input.ledger import Ledger
from .._input.turn import Turn
from .._log import logger
from .._output.reader import Reader
from .._screen.poller import Poller
from .._screen.screen import Screen
from .line import PASTED, Line, read_line, strays
from .view import View

_log = logger(__name__)

_ERASE_LEFT, _ERASE_RIGHT, _BACKSPACE = b"\x15", b"\x0b", b"\x7f"  # Ctrl-U and Ctrl-K
_ERASE_WAIT = 2.0
_REDRAW_WAIT = 0.5  # for a line that was caught half drawn
_ECHO_WAIT = 0.02  # for a program that is on the processor, and may be about to echo a key
_LAST_LOOKS = 3  # some programs never stop drawing
_MOST_LINES = 10_000
_WIDEST_TAB = 8  # some boxes hold a tab as blanks


class Drafts:
    def __init__(self, reader: Reader, device: Device, poller: Poller) -> None:
        self._reader, self._device, self._poller = reader, device, poller

    def line(self, turn: Turn, deadline: Deadline) -> Line | None:
        """The line as the screen shows it now, with whatever has been typed on it."""
        return _line(self._poller.screen(deadline), turn)

    def await_line(
        self, turn: Turn, wanted: Callable[[Line | None], object], deadline: Deadline
    ) -> bool:
        """Wait until the line is as wanted. Returns False at the deadline."""
        return any(wanted(_line(screen, turn)) for screen in self._poller.watch(deadline))

    def guard(self, turn: Turn, text: bytes, empty: View, pause: float, deadline: Deadline) -> bool:
        """Watch the typed `text` for `pause` seconds. Returns whether it may be entered.

        `empty` is the view from before it was typed. After False, the call has left nothing behind
        and can begin again. Raises if the text has been changed or removed.
        """
        reader, attended = self._reader, self._device.may_have_had_person()
        if not (empty.line and text.strip() and (attended or empty.relayed or empty.is_box)):
            reader.wait(lambda: reader.closed, Deadline(pause))
            return True
        ours, prompt = text.decode(errors="replace"), empty.line.left

        def keys_on(screen: Screen) -> str | None:
            return strays(ours, prompt, screen, _line(screen, turn))

        was_shown = False
        for screen in self._poller.watch(Deadline(pause)):
            was_shown |= (keys := keys_on(screen)) is not None
            if keys and attended and reader.others(deadline):
                break
        # Reading a screen takes time. So the last step is to see that nothing was echoed meanwhile.
        for _ in range(_LAST_LOOKS):
            seen = reader.output.end
            for screen in self._poller.watch(deadline.within(_REDRAW_WAIT)):
                keys = keys_on(screen)
                if keys is not None or not was_shown or self._printed_past(screen, empty):
                    break
            else:
                turn.ledger.draft_gone()
                raise InputRefused("a person or the program changed it before its Enter")
            if keys and attended and reader.others(deadline):
                self._withdraw(turn, ours, keys_on, empty, deadline)
                return False
            self._device.await_sleep(deadline.within(_ECHO_WAIT))
            reader.sync(deadline)
            if reader.output.end == seen:
                break
        return True

    def erase_abandoned(self, turn: Turn, view: View, deadline: Deadline) -> None:
        """Erase what an earlier call typed and never entered. A person's draft stays."""
        ledger = turn.ledger
        if view.person_may_have_typed and not (view.line and is_ours(view.line, ledger)):
            _log.debug("a person has dealt with the text that was never entered")
            ledger.draft_gone()
            return
        _log.debug("erasing %d lines that were never entered", ledger.draft_lines)
        line = self.line(turn, deadline)
        if line and line.boxed and line.has_draft and not view.canonical:
            erased = self._erase_box(turn, deadline)
        else:
            turn.write_aside(_erasing(ledger, view))
            unseen = view.canonical or ledger.enter_pressed or (view.prompt and view.empty)
            erased = bool(unseen) or self.await_line(
                turn, lambda now: now != line, deadline.within(_ERASE_WAIT)
            )
        if not erased:
            raise InputRefused(
                "an earlier text was typed but never submitted, and Ctrl-U did not visibly erase "
                "it: look at the screen, then call interrupt(), or press C-u or Enter"
            )
        ledger.draft_gone()

    def _printed_past(self, screen: Screen, empty: View) -> bool:
        """A program that prints a line of its own may still hold the text, and not redraw it."""
        return not (screen.cursor[1] or empty.bracketed) and self._device.modes() == empty.modes

    def _withdraw(
        self,
        turn: Turn,
        ours: str,
        keys_on: Callable[[Screen], str | None],
        empty: View,
        deadline: Deadline,
    ) -> None:
        """Erase the line, and type the person's keys again before they can press another."""
        _log.debug("taking the text back, since a person is typing")
        screen = self._poller.screen(deadline, fresh=True)
        keys, line = keys_on(screen), _line(screen, turn)
        if keys and line and empty.is_box:
            held = line.before if PASTED.search(line.before) else keys + ours
            turn.write(_BACKSPACE * len(held.replace("\t", " " * _WIDEST_TAB)))
            turn.drain()  # a box takes keys that come together for a paste
            turn.write(keys.encode())
        elif keys:
            turn.write(_erasing(turn.ledger, empty) + keys.encode())
        turn.ledger.draft_left_to_person()
        screens = self._poller.watch(Deadline(_ERASE_WAIT))
        # What is left may be like our text, but then it has fewer keys besides.
        if not keys or all(len(keys_on(screen) or "") >= len(keys) for screen in screens):
            raise InputRefused("somebody typed on the same line, and it could not be taken back")
        turn.start_again()

    def _erase_box(self, turn: Turn, deadline: Deadline) -> bool:
        """No key empties every agent's box, so each is chosen by what is still there."""
        while (line := self.line(turn, deadline)) and line.has_draft and not deadline.expired:
            before = self._poller.screen(deadline)
            turn.write_aside(
                _ERASE_LEFT if line.before else _ERASE_RIGHT if line.after else _BACKSPACE
            )
            if all(screen == before for screen in self._poller.watch(deadline.within(_ERASE_WAIT))):
                return False
        return not deadline.expired


def is_ours(line: Line, ledger: Ledger) -> bool:
    """Whether the draft is what this library last typed. The text is not stored, only its size."""
    if line.after or not (line.before or line.above):
        return False
    if re.fullmatch(r"\[.*\] *", line.before):
        return bool(ledger.last_line or ledger.draft_lines)  # "[Pasted text]"
    size, left = len(line.before.encode()), line.left.encode()
    wrapped = (line.above or not line.prompt) and size <= ledger.last_line
    return wrapped or ledger.last_line in (size, len(left))


def _line(screen: Screen, turn: Turn) -> Line | None:
    return read_line(screen, typed_on=True, is_prompt=turn.ledger.knows_prompt)


def _erasing(ledger: Ledger, view: View) -> bytes:
    """Ctrl-U erases a line, and in some editors it takes another to reach the line above."""
    return _ERASE_LEFT * (1 if view.canonical else 2 * min(ledger.draft_lines, _MOST_LINES) - 1)
