"""What holds the terminal, whether it is ready for a line, and whether that line is empty.

Every call that types a line asks here first. `look` gathers the evidence from the shell's marks,
the emulator and the device, and a `View` weighs it. `await_line` waits on that, and refuses.
"""

import functools
import math
import time
from collections.abc import Container

import attrs

from .._deadline import TIMEOUT, Deadline
from .._errors import InputRefused
from .._host import processes
from .._host.device import Device
from .._host.lock import Lock
from .._input.keys import BRACKETED_PASTE
from .._input.ledger import Ledger
from .._input.sender import Sender
from .._input.turn import Turn
from .._log import logger
from .._output import escapes
from .._output.reader import Reader
from .._output.tape import Tape
from .._screen.poller import Poller
from .line import Line, read_line
from .marks import ShellMarks, ShellState, Stage
from .view import View

_log = logger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.0002, 0.05
_ROUND_TRIP = 0.25  # how long another handle's input may be on its way behind a relay
_MODE_SWITCHES = 64  # bytes that an editor may print behind its prompt
_ERASE_LEFT, _ERASE_RIGHT, _JOIN = b"\x15", b"\x0b", b"\x7f"  # Ctrl-U, Ctrl-K and Backspace
_ERASE_WAIT = 2.0
_MOST_LINES = 10_000


class Front:
    """One handle's knowledge of what is in front. `_lock` guards it."""

    def __init__(
        self,
        reader: Reader,
        tape: Tape,
        device: Device,
        poller: Poller,
        sender: Sender,
        marks: ShellMarks,
        program: int,
    ) -> None:
        self._reader, self._device, self._poller, self._sender = reader, device, poller, sender
        self._tape, self._marks, self._program = tape, marks, program
        self._lock = Lock()
        self._last: View | None = None
        self._last_since = 0.0  # when the last view was first seen
        self._last_ready: View | None = None
        self._answered = -1  # the stamp of the last input that is known to have had its effect
        self._replied = -1  # the offset at which the reply to that input was complete

    def look(self, deadline: Deadline, prompts: Container[object] = ()) -> View:
        """What is in front now. Some evidence counts only once it has held still, so look again.

        `prompts` are rows that the caller knows to be prompts.
        """
        ledger = self._sender.ledger()
        view = self._gather(ledger, prompts, deadline.at_least(1))
        with self._lock:
            now, known = time.monotonic(), self._last_ready
            if view != self._last:
                self._last, self._last_since = view, now
            familiar = known is not None and _likeness(known) == _likeness(view)
            patience = view.patience(familiar=familiar, prompts_seen=ledger.knows_prompts)
            if now - self._last_since < patience:
                return view
            view = self._last_ready = attrs.evolve(view, ready=True)
            self._answered = view.stamp
        row = view.line.left if view.line and not view.line.has_draft else ""
        if row.strip() and not ledger.knows_prompt(row):
            with self._sender.file() as file:
                Ledger(file).prompt_seen(row)
        return view

    def await_line(
        self,
        turn: Turn,
        deadline: Deadline,
        *,
        adding: bool = False,
        prompts: Container[object] = (),
    ) -> View:
        """Wait until the program is ready for a line, and the line is empty.

        With `adding`, the line may hold text that was sent through this library, and an editor may
        be in front. Others can send during the wait, unless the turn's input has begun.
        """
        endless = deadline.timeout == math.inf and not turn.touched
        limit = Deadline(TIMEOUT) if endless else deadline
        pause = _FIRST_PAUSE
        while True:
            view = self.look(limit, prompts)
            if view.ready and turn.ledger.draft_lines and not turn.touched:
                self._take_back(turn, view, limit)
                continue
            if view.ready and _takes_line(view, turn.ledger, adding):
                _log.debug("%s is ready for a line", view.name)
                return view
            if limit.expired:
                raise self.refusal(view, limit)
            turn.stand_aside(functools.partial(self._pause, limit.within(pause)), limit)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    def line(self, deadline: Deadline) -> Line | None:
        """The line as the screen shows it now, with whatever has been typed on it."""
        screen, ledger = self._poller.screen(deadline), self._sender.ledger()
        return read_line(screen, typed_on=True, is_prompt=ledger.knows_prompt)

    def line_changes(self, line: Line | None, deadline: Deadline) -> bool:
        """Wait until the line is another than `line`. Returns False at the deadline."""
        return any(self.line(deadline.at_least(1)) != line for _ in self._poller.watch(deadline))

    def check_typed(self, turn: Turn, text: bytes, before: View, deadline: Deadline) -> None:
        """Call before Enter: a person's keys may have joined the text since the line was empty."""
        line, ours = self.line(deadline), text.decode(errors="replace").strip()
        if not (line and before.line and ours):
            return
        shown = line.left.removeprefix(before.line.left)
        if ours in shown and ours not in (shown.strip(), line.before.strip()):
            turn.ledger.draft_gone()  # it is theirs now, and must not be erased
            raise InputRefused("somebody typed on the same line, so it was not entered")

    def refusal(self, view: View, deadline: Deadline) -> InputRefused:
        if view.never and view.empty and not view.full_screen:
            why = "is no shell: use ask() or submit()"
        elif view.ready and not view.empty:
            why = "its line holds a draft or a choice: wait for whoever is typing, or clear it"
        elif view.ready:
            why = "takes no such line now: leave it, or answer it with send() or press()"
        elif view.pending:
            why = "has not taken its earlier input: wait longer, or call interrupt()"
        else:
            why = "is not waiting for a line: wait longer, or type ahead with send()"
        _log.debug("refused after %s: %s %s", deadline, view.name, why)
        return InputRefused(f"nothing was typed in {deadline}: {view.name} is in front, and {why}")

    def settled(self, turn: Turn) -> bool:
        """Whether no handle has sent anything since the last input that has had its effect."""
        return turn.ledger.stamp == self._answered

    def answered(self, turn: Turn, at: int = -1) -> None:
        """Note that the turn's input has had its effect, which ended at the offset `at`."""
        with self._lock:
            self._answered, self._replied = turn.ledger.stamp, at

    def take_back(self, deadline: Deadline) -> None:
        """Erase what an earlier call typed and never entered. A person's draft stays."""
        with self._sender.file() as file, self._sender.turn(file, deadline) as turn:
            if turn.ledger.draft_lines and (view := self.look(deadline)).ready:
                self._take_back(turn, view, deadline)

    def _gather(self, ledger: Ledger, prompts: Container[object], deadline: Deadline) -> View:
        reader, device = self._reader, self._device
        reader.check()
        if ledger.stamp != self._answered:
            reader.sync(deadline)  # brings that input to the terminal
        # The order matters: input is read, then acted on, then drawn, and then the job sleeps.
        unread = device.unread()
        group = device.foreground()
        blocked = device.has_reader()
        watching = blocked or (device.is_watched(group) if group else None)
        modes = device.modes()
        reader.sync(deadline)

        end, screen = reader.output.end, self._poller.screen(deadline)
        with self._poller.emulator(deadline) as emulator:
            bracketed = emulator.mode(BRACKETED_PASTE)
        if modes and (modes.canonical or modes.quotes):  # these never draw a cursor of their own
            screen = attrs.evolve(screen, cursor_visible=True)
        attended = device.may_have_had_person() and end != self._replied
        shell = self._marks.state()
        typed_on = (attended or ledger.line_open) and not self._ends_with_prompt(shell)
        view = View(
            argv=tuple(processes.arguments(group)) if group else (),
            is_program=group == self._program,
            modes=modes,
            watching=watching,
            blocked=blocked,
            stopped=bool(group and watching is None and processes.is_stopped(group)),
            pending=bool(unread) or (group, modes) != (device.foreground(), device.modes()),
            stage=shell.stage,
            line=read_line(
                screen,
                typed_on=typed_on,
                is_prompt=lambda row: row in prompts or ledger.knows_prompt(row),
            ),
            blank=not screen.text.strip(),
            full_screen=screen.alternate,
            bracketed=bracketed,
            person_may_have_typed=attended,
            typed_on=typed_on,
            answered=ledger.stamp == self._answered,
            stamp=ledger.stamp,
        )
        if (
            view.relayed
            and ledger.stamp != self._answered
            and (view.prompt or not ledger.line_open)
        ):
            last = self._sender.last_input
            if last.offset == end if last.stamp == ledger.stamp else ledger.age < _ROUND_TRIP:
                return attrs.evolve(view, pending=True)
        return view

    def _ends_with_prompt(self, shell: ShellState) -> bool:
        """Whether no text has followed the mark with which bash and sh end their prompts."""
        if shell.stage is not Stage.READY or shell.kind in ("zsh", "fish"):
            return False
        after, end = self._tape.read(shell.offset, _MODE_SWITCHES)
        return after is not None and end >= self._reader.output.end and not escapes.strip(after)

    def _pause(self, period: Deadline) -> None:
        self._reader.wait(lambda: self._reader.over, period)

    def _take_back(self, turn: Turn, view: View, deadline: Deadline) -> None:
        ledger = turn.ledger
        if view.person_may_have_typed and not (view.line and _is_ours(view.line, ledger)):
            _log.debug("a person has dealt with the text that was never entered")
            ledger.draft_gone()
            return
        _log.debug("erasing %d lines that were never entered", ledger.draft_lines)
        line = self.line(deadline)
        if line and line.boxed and line.has_draft and not view.canonical:
            erased = self._erase_box(turn, deadline)
        else:
            presses = 1 if view.canonical else 2 * min(ledger.draft_lines, _MOST_LINES) - 1
            turn.write_aside(_ERASE_LEFT * presses)
            unseen = view.canonical or ledger.enter_pressed or (view.prompt and view.empty)
            erased = bool(unseen) or self.line_changes(line, deadline.within(_ERASE_WAIT))
        if not erased:
            raise InputRefused(
                "an earlier text was typed but never submitted, and Ctrl-U did not visibly erase "
                "it: look at the screen, then call interrupt(), or press C-u or Enter"
            )
        ledger.draft_gone()
        self.answered(turn)

    def _erase_box(self, turn: Turn, deadline: Deadline) -> bool:
        """No key empties every agent's box, so each is chosen by what is still there."""
        while (line := self.line(deadline)) and line.has_draft and not deadline.expired:
            before = self._poller.screen(deadline)
            turn.write_aside(_ERASE_LEFT if line.before else _ERASE_RIGHT if line.after else _JOIN)
            if all(screen == before for screen in self._poller.watch(deadline.within(_ERASE_WAIT))):
                return False
        return not deadline.expired


def _likeness(view: View) -> tuple[object, ...]:
    return view.argv, view.modes, view.bracketed, view.full_screen, bool(view.prompt), view.blank


def _takes_line(view: View, ledger: Ledger, adding: bool) -> bool:
    if not adding:
        # An editor or a pager that somebody has opened would take the text for commands.
        return view.empty and (view.is_program or bool(view.prompt) or not view.full_screen)
    if view.empty or not view.line:
        return True
    return ledger.line_open and (not view.person_may_have_typed or _is_ours(view.line, ledger))


def _is_ours(line: Line, ledger: Ledger) -> bool:
    """Whether the draft is what this library last typed. The text is not stored, only its size."""
    if line.after or not (line.before or line.above):
        return False
    if line.before.startswith("[") and line.before.rstrip().endswith("]"):
        return True  # "[Pasted text]"
    size, left = len(line.before.encode()), line.left.encode()
    wrapped = (line.above or not line.prompt) and size <= ledger.last_line
    return wrapped or ledger.last_line in (size, len(left))
