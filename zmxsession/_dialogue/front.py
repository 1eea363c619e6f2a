"""What holds the terminal, whether it is ready for a line, and whether that line is empty.

Every call that types a line asks here first. `look` gathers the evidence from the shell's marks,
the emulator and the device, and a `View` weighs it. `await_line` waits on that, and refuses.
"""

import functools
import math
import re
import time
from collections.abc import Container, Iterator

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
from .._output.reader import Reader
from .._screen.poller import Poller
from .drafts import Drafts, is_ours
from .line import read_line
from .shell_state import ShellMarks, ShellState
from .view import View

_log = logger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.0002, 0.05
_LOOK_WAIT = 1.0  # for the daemon's answers in one look, however little of the timeout is left
_ROUND_TRIP = 0.25  # how long another handle's input may be on its way behind a relay
_LONGEST_DRAFT = 64 << 10  # of output, with all that an editor draws while it is typed
_TAKES_SCREEN = re.compile(rb"\x1b\[\?[\d;]*(47|1049)[\d;]*h")


class Front:
    """One handle's knowledge of what is in front. `_lock` guards it."""

    def __init__(
        self,
        reader: Reader,
        device: Device,
        poller: Poller,
        sender: Sender,
        marks: ShellMarks,
        program: int,
    ) -> None:
        self._reader, self._device, self._poller, self._sender = reader, device, poller, sender
        self._marks, self._program = marks, program
        self.drafts = Drafts(reader, device, poller)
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
        view = self._gather(ledger, prompts, deadline.at_least(_LOOK_WAIT))
        with self._lock:
            now, known = time.monotonic(), self._last_ready
            if view != self._last:
                self._last, self._last_since = view, now
            familiar = known is not None and _likeness(known) == _likeness(view)
            patience = view.patience(
                familiar=familiar,
                prompts_seen=ledger.knows_prompts,
                prompt_seen=view.prompt in prompts or ledger.knows_prompt(view.prompt),
            )
            if now - self._last_since < patience:
                return view
            view = self._last_ready = attrs.evolve(view, ready=True)
            self._answered = view.stamp
        row = view.line.left if view.line and not view.line.has_draft else ""
        is_page = view.is_pager or view.is_editor or (view.full_screen and not view.is_box)
        if row.strip() and not is_page and not ledger.knows_prompt(row):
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
        waits = pauses()
        while True:
            view = self.look(limit, prompts)
            if view.ready and turn.ledger.draft_lines and not turn.touched:
                self._take_back(turn, view, limit)
                continue
            if turn.touched and view.line and not view.line.has_draft:
                # A shell that asks for more is asking for the rest of our own text.
                view = attrs.evolve(view, person_may_have_typed=False, typed_on=False)
            if view.ready and _takes_line(view, turn.ledger, adding):
                _log.debug("%s is ready for a line", view.name)
                return view
            if limit.expired:
                raise self.refusal(view, limit)
            turn.stand_aside(functools.partial(self._pause, limit.within(next(waits))), limit)

    def refusal(self, view: View, deadline: Deadline) -> InputRefused:
        if view.is_no_shell and view.empty and not view.full_screen:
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
        before = reader.output.end
        unread = device.unread()
        group = device.foreground()
        blocked = device.has_reader()
        watching = blocked or (device.is_watched(group) if group else None)
        modes = device.modes()
        reader.sync(deadline)

        end, screen = reader.output.end, self._poller.screen(deadline)
        with self._poller.emulator(deadline) as emulator:
            bracketed = emulator.mode(BRACKETED_PASTE)
        shell = self._marks.state()
        if (screen.alternate or not screen.cursor_visible) and self._was_left_behind(shell):
            screen = attrs.evolve(screen, alternate=False, cursor_visible=True)
        if modes and (modes.canonical or modes.quotes):  # these never draw a cursor of their own
            screen = attrs.evolve(screen, cursor_visible=True)
        attended = device.may_have_had_person() and end != self._replied
        typed_on = (attended or ledger.line_open) and not self._ends_with_prompt(shell)
        # The terminal itself echoes a person's Enter, before the program has woken to read it.
        overtaken = attended and end != before and bool(modes and modes.canonical)
        changed = overtaken or (group, modes) != (device.foreground(), device.modes())
        view = View(
            argv=tuple(processes.arguments(group)) if group else (),
            is_program=group == self._program,
            modes=modes,
            watching=watching,
            blocked=blocked,
            stopped=bool(group and watching is None and processes.is_stopped(group)),
            pending=bool(unread) or changed,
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
        return shell.kind not in ("zsh", "fish") and self._marks.is_bare_prompt(shell)

    def _was_left_behind(self, shell: ShellState) -> bool:
        """Whether the screen's modes are older than the prompt, as after an editor was killed."""
        after = self._marks.since_prompt(shell, _LONGEST_DRAFT)
        return after is not None and not _TAKES_SCREEN.search(after)

    def _pause(self, period: Deadline) -> None:
        self._reader.wait(lambda: self._reader.over, period)

    def _take_back(self, turn: Turn, view: View, deadline: Deadline) -> None:
        self.drafts.erase_abandoned(turn, view, deadline)
        self.answered(turn)


def pauses() -> Iterator[float]:
    """The seconds between looks at a program that is not ready, which grow."""
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(pause * 1.5, _LONGEST_PAUSE)


def _likeness(view: View) -> tuple[object, ...]:
    return view.argv, view.modes, view.bracketed, view.full_screen, bool(view.prompt), view.blank


def _takes_line(view: View, ledger: Ledger, adding: bool) -> bool:
    # An editor or a pager that somebody has opened would take the text for commands. One that is
    # opened behind ssh, or by an agent, passes for the session's program, but prompts came first.
    is_guest = not view.is_program or ledger.knows_prompts
    if not adding:
        return view.empty and not (is_guest and (view.is_pager or view.is_editor))
    if is_guest and view.is_pager and not ledger.line_open:
        return False
    if view.empty or not view.line:
        return True
    return ledger.line_open and (not view.person_may_have_typed or is_ours(view.line, ledger))
