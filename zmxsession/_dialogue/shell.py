"""Hands a command to the shell in front, and sets that shell up first if need be.

A command is never typed onto the shell's line, where a person's keys or a death halfway could
change it. We knock with one key, the shell answers with a mark that it is listening, and only then
do the command's pieces follow. The shell runs it once it has them all.
"""

import contextlib
import contextvars
import enum
import math
import os
import re
import time

import attrs

from .._deadline import TIMEOUT, Deadline
from .._errors import DeliveryUnknown, InputRefused, SessionExited, WaitTimeout
from .._host import processes
from .._host.device import Device
from .._input.sender import Sender
from .._log import logger
from .._output.reader import Reader
from .._output.tape import Tape
from .._protocol.marks import JobRecord
from .._screen.poller import Poller
from . import pieces
from .exclusion import DialogueLock
from .front import Front, pauses
from .shell_input import ANSWER, PATIENCE, ShellInput
from .shell_state import ShellMarks, ShellState, Stage
from .view import View

_log = logger(__name__)

#: The id for the next job. If a job has it already, `start` takes that one up and types nothing.
job_token: contextvars.ContextVar[str | None] = contextvars.ContextVar("job_token", default=None)
#: False promises that no job has that id yet, which saves asking the recorder.
token_is_used = contextvars.ContextVar("token_is_used", default=True)

_ABANDONED = 0.5  # a shell that has listened for so long was left by a caller who died
QUIET = 0.05  # of silence, before asking whether a job's shell has been replaced
_UNANSWERED = 2  # knocks at one prompt, after which there are no more
_LEAVES = re.compile(rb"(^|[;\n]|&&)\s*(exec +[^\s<>\d].*|exit( +\d+)?|logout)\s*\Z")
_TAIL = 1000  # bytes at the end of the output or of a command that are looked at
_INTERRUPT_REACH = 128 << 10  # bytes in which bash draws the longest job again behind a ^C
_QUESTION = re.compile(r"[:?] *$")
_KNOCKED_BY_PIECES = ("bash", "oldbash", "zsh")


class _Step(enum.Enum):
    WAIT = enum.auto()
    KNOCK = enum.auto()
    SET_UP = enum.auto()
    TAKE_BACK = enum.auto()  # erase the draft, if an earlier call left it


class Shell:
    """One handle's way to the shell. Typing is done under the dialogue lock."""

    def __init__(
        self,
        reader: Reader,
        tape: Tape,
        device: Device,
        poller: Poller,
        sender: Sender,
        front: Front,
        marks: ShellMarks,
        dialogue: DialogueLock,
    ) -> None:
        self.reader, self.sender, self.front, self.marks = reader, sender, front, marks
        self._tape, self._device, self._dialogue = tape, device, dialogue
        self._input = ShellInput(reader, tape, device, poller, sender, front, marks)

    def start(self, command: bytes, deadline: Deadline) -> JobRecord:
        """Wait for the shell's prompt, and return once the shell has accepted the command."""
        pieces.check(command)
        token = job_token.get()
        if token and token_is_used.get() and (job := self._take_up(token, deadline)):
            return job
        offer = _Offer(token or os.urandom(6).hex(), command)
        try:
            return self._offer(offer, deadline)
        except SessionExited:
            if job := self._accepted(offer):  # it may be the command that ended the session
                return job
            raise

    def _take_up(self, token: str, deadline: Deadline) -> JobRecord | None:
        """The job with this id, or None if it is known never to have started."""
        deadline = deadline.at_least(ANSWER)
        job = self.marks.look_up(token, deadline)
        if not job and not self._tape.consult([], deadline, if_stopped=True):
            self.reader.check()
            raise DeliveryUnknown(
                "the command may or may not have run: the link dropped, and this session has no "
                "recorder to ask; look at the screen before you repeat it"
            )
        return job

    def await_start(self, job: JobRecord, deadline: Deadline) -> None:
        """Until the shell's editor has let go of the terminal, keys are not the command's."""
        self.marks.await_state(lambda now: job.start is not None or now.job is not job, deadline)

    def await_output(self, job: JobRecord, offset: int, deadline: Deadline) -> None:
        """Wait for output past `offset`, or for the session's end, which is no error here."""
        if self.reader.wait_for_output(offset, deadline.within(QUIET)):
            return
        with contextlib.suppress(SessionExited):
            self._deliver_interrupt(job, deadline)
            self._await_next_shell(job, offset, deadline)
        self.reader.wait_for_output(offset, deadline)

    def _deliver_interrupt(self, job: JobRecord, deadline: Deadline) -> None:
        """bash can put off a Ctrl-C that meets a job on its line, and leave the job there.

        A person's next keys would then join it. A knock makes bash act on the Ctrl-C.
        """
        state, end = self.marks.state(), self._tape.end
        if (
            state.job is not job
            or job.start is not None
            or state.kind != "bash"
            or deadline.expired
        ):
            return
        if b"^C" in self._tape.recent(end, _INTERRUPT_REACH).rpartition(job.id.encode())[2]:
            with self._dialogue.file() as file, self._dialogue.hold(file, deadline):
                view = self.front.look(deadline.at_least(ANSWER))
                is_editing = view.quotes and view.watching is not False and not view.pending
                if is_editing and self._tape.end == end and not self._is_covered(state, view):
                    _log.debug("job %s was left on the line by Ctrl-C", job.id)
                    self._input.type(pieces.knock(state.kind), deadline)

    def _await_next_shell(self, job: JobRecord, offset: int, deadline: Deadline) -> None:
        """A job whose shell has left gets its end from the next one, once that is set up."""
        state = self.marks.state()
        while state.job is job and not deadline.expired and self._may_have_left(state, job):
            with self._dialogue.file() as file, self._dialogue.hold(file, deadline):
                view = self.front.look(deadline)
                if self.marks.state() == state and view.ready and view.shell and view.empty:
                    _log.debug("the shell of job %s has left", job.id)
                    self._input.set_up(view, job, deadline)
            if self.reader.wait_for_output(offset, deadline.within(QUIET)):
                return

    def look_for_end(self, job: JobRecord) -> bool:
        """A short turn of `await_output`, after a silence. Returns whether it needs another."""
        state = self.marks.state()
        with contextlib.suppress(SessionExited):
            if state.job is job and self._may_have_left(state, job):
                self.await_output(job, self.reader.output.end, Deadline(2 * QUIET))
                return True
        return False

    def command_of(self, job: JobRecord) -> bytes | None:
        """The command, from the mark that accepted it; None if that is no longer held."""
        position, text = job.command_at, bytearray()
        while position is not None:
            seen, stop = self.reader.output.end, self.marks.scanned()
            if position >= stop:  # the rest of the mark is on its way
                if self.reader.over or not self.reader.wait_for_output(seen, Deadline(ANSWER)):
                    break
                continue
            if not (data := self.marks.read(position, stop)):
                break
            part, end, _ = data.partition(b"\a")
            text, position = text + part, position + len(data)
            if end:
                return pieces.decode(bytes(text))
        return None

    def _await_earlier(self, job: JobRecord, deadline: Deadline) -> None:
        while not self.reader.over:
            end = self.reader.output.end
            if self.marks.state().job is not job:
                return
            if deadline.expired:
                raise WaitTimeout(
                    f"the shell is still busy with job {job.id}, so nothing was typed in "
                    f"{deadline}: wait longer, or call interrupt()"
                )
            self.await_output(job, end, deadline)

    def _offer(self, offer: "_Offer", deadline: Deadline) -> JobRecord:
        """Try again and again, and let other handles have the shell in between."""
        limit, waits = None, pauses()
        while not (job := self._accepted(offer)):
            self.reader.check()
            if (state := self.marks.state()).job:
                if state.job is not self._accepted(offer):
                    self._await_earlier(state.job, deadline)
                limit, waits = None, pauses()
                continue
            limit = limit or (Deadline(TIMEOUT) if deadline.timeout == math.inf else deadline)
            with self._dialogue.file() as file, self._dialogue.hold(file, deadline):
                self._try(offer, limit)
            if job := self._accepted(offer):
                break
            # However short the timeout, a shell that is about to show its prompt gets to do so.
            coming = self.marks.stage() in (Stage.PROMPTING, Stage.READY) and not offer.began
            if time.monotonic() >= limit.at + ANSWER * coming:
                raise self._refusal(offer, limit)
            self.marks.await_change(state, Deadline(next(waits)))
        return job

    def _accepted(self, offer: "_Offer") -> JobRecord | None:
        return self.marks.seen(offer.id) if offer.sent else None

    def _try(self, offer: "_Offer", limit: Deadline) -> None:
        """Take the next step that the state of the shell allows, if there is one."""
        state = self.marks.state()
        if state.stage is Stage.LISTENING:
            if self._is_abandoned(state, limit):
                self._hand_over(offer, state, limit)
            return
        if state.stage is Stage.PROMPTING:
            state = self.marks.await_change(state, Deadline(QUIET))
        if state.stage in (Stage.JOB, Stage.LISTENING, Stage.CONTINUING):
            return
        if state != offer.knocked_at:
            offer.knocked_at, offer.unanswered = state, 0

        if not offer.unanswered and self._needs_no_look(state):
            begin = self._send_whole if self._needs_no_knock(offer, state) else self._knock
            if begin(offer, state, limit):
                return

        view = self.front.look(limit)
        if view.is_no_shell:
            raise self.front.refusal(view, limit)
        if view.ready and self.marks.state() == state:
            match self._choose(state, view, offer.unanswered):
                case _Step.KNOCK:
                    self._knock(offer, state, limit)
                case _Step.SET_UP:
                    self._input.set_up(view, None, limit)
                case _Step.TAKE_BACK:
                    self.front.take_back(limit)

    def _choose(self, state: ShellState, view: View, unanswered: int) -> _Step:
        """What to do about a program that is ready for a line, after so many unanswered knocks."""
        if not unanswered and self._only_output_followed(state, view):
            return _Step.KNOCK
        if state.stage is Stage.READY:
            if unanswered < _UNANSWERED:
                if self._is_covered(state, view):
                    return _Step.WAIT
                sets_draft_aside = state.kind != "sh"
                return _Step.KNOCK if view.empty or sets_draft_aside else _Step.TAKE_BACK
            if not view.relayed:
                return _Step.WAIT
            # Behind ssh, a nested shell can leave without a mark.
            view = attrs.evolve(view, stage=Stage.BUSY)
        # A shell that has printed no mark since a person's Enter is in `read`, or was replaced.
        is_in_read = _QUESTION.search(view.prompt) and self._device.foreground() == state.holder
        if not view.shell or is_in_read:
            return _Step.WAIT
        return _Step.SET_UP if view.empty else _Step.TAKE_BACK

    def _is_abandoned(self, state: ShellState, limit: Deadline) -> bool:
        """Whether the shell is listening for the job of a caller who has died."""
        if self.marks.await_change(state, limit.within(_ABANDONED)) != state or state.greeting:
            return False
        if limit.expired or self._is_covered(state, self.front.look(limit)):
            return False
        return self.marks.state() == state

    def _send_whole(self, offer: "_Offer", state: ShellState, limit: Deadline) -> bool:
        """Send the job's only piece. Returns False if another input got there first."""
        (piece,) = pieces.of_job(state.kind, offer.id, offer.command)
        if not self._input.type(piece, limit, if_settled=True):
            return False
        offer.began = offer.sent = True
        self._await_job(offer, self.marks.await_change(state, Deadline(ANSWER)), limit)
        return True

    def _knock(self, offer: "_Offer", state: ShellState, limit: Deadline) -> bool:
        """Knock, and hand the job over if the shell answers. Returns as `_send_whole` does."""
        offset, reprint = self._tape.end, state.kind == "sh" and self._input.may_hide_keys()
        if not self._input.type(pieces.knock(state.kind, reprint=reprint), limit, if_settled=True):
            return False
        answer = self.marks.await_state(
            lambda now: now.stage is Stage.LISTENING or now.job, Deadline(ANSWER)
        )
        if reprint and (keys := pieces.keys_erased(self._input.printed_since(offset))):
            self._input.type(b"\n", limit.at_least(PATIENCE))  # which ends the listening
            self._input.give_back(keys, state)
        elif answer.stage is Stage.LISTENING:
            self._hand_over(offer, answer, limit)
        else:
            offer.unanswered += 1
            _log.debug("the knock went unanswered: %s", answer.stage.value)
        return True

    def _hand_over(self, offer: "_Offer", state: ShellState, limit: Deadline) -> None:
        offer.began = True
        *earlier, last = pieces.of_job(state.kind, offer.id, offer.command)
        for piece in earlier:
            self._input.type(piece, limit)
            state = self.marks.await_change(state, limit)
            if state.stage is not Stage.LISTENING or limit.expired:
                return
        offer.sent = True
        self._input.type(last, limit)
        self._await_job(offer, state, limit)

    def _await_job(self, offer: "_Offer", state: ShellState, limit: Deadline) -> None:
        if state.stage is Stage.LISTENING:
            self.marks.await_change(state, limit.at_least(ANSWER))
        if not self._accepted(offer):
            # Had the shell stopped listening just then, the piece makes it listen again.
            self.marks.await_state(lambda _: self._accepted(offer), Deadline(ANSWER))

    def _is_covered(self, state: ShellState, view: View) -> bool:
        """Whether a program is in front without a mark, such as an editor that a key opened."""
        if view.full_screen or self._device.foreground() not in (state.holder, None):
            return True
        # fzf stays in the shell's process group and on the main screen, but takes the terminal raw.
        is_raw = view.modes and view.modes.transparent and view.is_named_as_shell
        return bool(is_raw) and state.stage is Stage.READY and not self.marks.is_bare_prompt(state)

    def _only_output_followed(self, state: ShellState, view: View) -> bool:
        """Whether what is behind a plain shell's prompt comes from a background job.

        It looks like a draft, or like a line that was entered, but nobody can have typed it.
        """
        is_idle = state.kind == "sh" and state.stage in (Stage.READY, Stage.BUSY)
        nobody_typed = view.stamp == self._input.stamp and not self._device.may_have_had_person()
        return is_idle and nobody_typed and not view.relayed and not self._is_covered(state, view)

    def _needs_no_look(self, state: ShellState) -> bool:
        """Whether the marks prove that the shell is at its prompt, with an empty line."""
        # A plain shell runs a line that was typed ahead without printing anything.
        may_be_busy = state.kind == "sh" and self._device.may_have_had_person()
        return self.marks.is_bare_prompt(state) and not may_be_busy

    def _needs_no_knock(self, offer: "_Offer", state: ShellState) -> bool:
        """Whether one piece will do, which is a knock itself, and nobody can get in between."""
        is_simple = state.kind in _KNOCKED_BY_PIECES and len(offer.command) <= pieces.SHORT
        return is_simple and not offer.began and not self._device.may_have_had_person()

    def _may_have_left(self, state: ShellState, job: JobRecord) -> bool:
        """Whether the job's shell has ended or been replaced, as by `exit` or `exec`."""
        if state.gone or processes.variable(state.holder, "ZMXSESSION_JOB") == job.id:
            return True
        # Of a shell behind ssh, that can only be suspected.
        tail = self._tape.recent(self.reader.output.end, _TAIL).rpartition(job.id.encode())[2]
        if b"^C" in tail or _LEAVES.search((self.command_of(job) or b"")[-_TAIL:]):
            return self.front.look(Deadline(ANSWER)).relayed
        return False

    def _refusal(self, offer: "_Offer", limit: Deadline) -> Exception:
        if offer.sent:
            return DeliveryUnknown(
                f"the shell did not accept the command in {limit}, and may yet do so: "
                f"session.job({offer.id!r}) tells"
            )
        view = self.front.look(limit)
        if offer.began or (view.ready and view.stage is Stage.READY and offer.unanswered):
            return InputRefused(f"the shell did not take the command in {limit}: none of it ran")
        return self.front.refusal(view, limit)


class _Offer:
    """How far one call has got with its command."""

    def __init__(self, id: str, command: bytes) -> None:
        self.id, self.command = id, command
        self.knocked_at: ShellState | None = None
        self.unanswered = 0  # knocks in that state
        self.began = False  # the shell has listened
        self.sent = False  # the last piece has gone out
