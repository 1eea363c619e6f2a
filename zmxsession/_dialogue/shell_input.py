"""Types to a shell: single inputs, the set-up, and a person's keys that ours have taken away."""

import os

from .._deadline import Deadline
from .._errors import InputRefused
from .._host.device import Device
from .._input.sender import Sender
from .._log import logger
from .._output.reader import Reader
from .._output.tape import Tape
from .._protocol.marks import JobRecord
from .._screen.poller import Poller
from . import pieces
from .front import Front
from .shell_state import ShellMarks, ShellState, Stage
from .view import View

_log = logger(__name__)

ANSWER = 1.0  # for a shell to answer a knock, and for a piece that is on its way to arrive
PATIENCE = 10.0  # at most, for a step that must not be left half done, such as the set-up
_LONGEST_PROMPT = 1000
_LINE_FAILED = (
    "seemed to be a shell at its prompt, but did not answer the line that sets a shell up: it may "
    "be another kind of shell, lack /bin/sh, or have keys that change what is typed, such as "
    "quotes that pair themselves"
)
_SCRIPT_FAILED = "asked for the script that sets a shell up, but did not come back to a prompt"


class ShellInput:
    """Its callers hold the dialogue lock."""

    def __init__(
        self,
        reader: Reader,
        tape: Tape,
        device: Device,
        poller: Poller,
        sender: Sender,
        front: Front,
        marks: ShellMarks,
    ) -> None:
        self._reader, self._tape, self._device, self._poller = reader, tape, device, poller
        self._sender, self._front, self._marks = sender, front, marks
        #: The ledger's stamp of what was last typed here.
        self.stamp = -1

    def type(self, data: bytes, deadline: Deadline, *, if_settled: bool = False) -> bool:
        """With `if_settled`, type only if no handle's input may yet change what is in front."""
        deadline = deadline.at_least(ANSWER)
        with self._sender.file() as file, self._sender.turn(file, deadline) as turn:
            settled = self._front.settled(turn)
            if settled or not if_settled:
                turn.write(data)
                self.stamp = turn.ledger.stamp
            if settled:
                self._front.answered(turn)
        return settled

    def set_up(self, view: View, job: JobRecord | None, deadline: Deadline) -> None:
        """Set up the shell in `view`. Its `$?` ends the `job`, whose own shell has left."""
        holder = self._device.foreground() or 0
        # The output of a job whose shell has left ends where the next shell's prompt begins.
        prompt = self._tape.recent(self._tape.end, _LONGEST_PROMPT).rpartition(b"\n")[2]
        length = max(self._marks.scanned() - len(prompt) - (job.start or 0), 0) if job else 0
        maybe_zsh = view.relayed or view.program == "zsh"
        token = os.urandom(3).hex()
        line = pieces.set_up_line(job.id if job else "", length, token, maybe_zsh=maybe_zsh)
        before, offset = self._marks.state(), self._tape.end
        if not self.type(line, deadline, if_settled=True):
            return
        limit = Deadline(max(min(deadline.left, PATIENCE), ANSWER * 2))
        state = self._marks.await_state(lambda now: now.greeting, limit)
        if state.greeting:
            kind = "sh" if view.canonical else state.kind  # such as `bash --noediting`
            _log.debug("setting up %s", kind)
            shell = f"{kind}-{holder}-{token}"
            self.type(pieces.script(kind, shell, self._rows_typed(limit)), limit)
            state = self._marks.await_state(lambda now: not now.greeting, limit)
        if state.greeting or state == before:
            self._reader.check()
            why = _SCRIPT_FAILED if state.greeting else _LINE_FAILED
            raise InputRefused(f"the command was not typed: {view.name} {why}; look at the screen")
        printed = self.printed_since(offset)
        if name := pieces.read_only(printed):
            raise InputRefused(
                f"the command was not typed: {view.name} cannot be set up, since {name} is "
                "read-only; start a shell in which it is not, or use sendline()"
            )
        # Another host could report any keys and then hang up, which would leave them to our shell.
        if keys := pieces.keys_read(printed, token, only_text=view.relayed):
            self.give_back(keys, before)

    def may_hide_keys(self) -> bool:
        """Whether the terminal may hold keys from during the last job, whose echo has gone by."""
        modes = self._device.modes()
        is_typed_on = self._device.may_have_had_person() or self._sender.ledger().line_open
        return bool(modes and modes.canonical and is_typed_on)

    def give_back(self, keys: bytes, before: ShellState) -> None:
        """Type somebody's keys again at a new prompt, since our input has taken them away."""

        def is_new_prompt(state: ShellState) -> bool:
            return state.stage is Stage.READY and state != before

        limit = Deadline(PATIENCE)
        if is_new_prompt(self._marks.await_state(is_new_prompt, limit)):
            _log.debug("giving %d bytes of somebody's keys back", len(keys))
            self._sender.send(keys, limit.at_least(ANSWER))
        else:
            _log.debug("no prompt came, so %d bytes of somebody's keys are dropped", len(keys))

    def printed_since(self, offset: int) -> bytes:
        self._reader.ping(Deadline(PATIENCE))
        end = self._tape.end
        return self._tape.recent(end, end - offset)

    def _rows_typed(self, deadline: Deadline) -> int:
        """How far above the cursor the set-up line begins; 0 if it is not on the screen."""
        screen = self._poller.screen(deadline)
        columns = screen.size[1]
        at = "".join(line.ljust(columns) for line in screen.lines).rfind(pieces.SET_UP_START)
        return 0 if at < 0 else max(screen.cursor[0] - at // columns, 0)
