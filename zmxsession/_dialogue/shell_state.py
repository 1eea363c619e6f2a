"""What the shell's marks say now, to one handle."""

import contextlib
import enum
import functools
from collections.abc import Callable
from typing import NamedTuple

from .._deadline import Deadline
from .._errors import SessionExited, SessionUnreachable, WaitTimeout
from .._host import processes
from .._host.lock import Lock
from .._output import escapes
from .._output.reader import Reader
from .._output.tape import Tape
from .._protocol.marks import JobRecord, MarkLog, is_id, search

_READ = 1 << 20
_JOBS_HELD = 1000
_BEHIND_PROMPT = 1000  # bytes of escape sequences that an editor may print behind its prompt
_PATIENCE = 5.0  # for a recorder that is running
_UNRECORDED = 1 << 60  # the shift without a recorder, which takes positions past any transcript


class Stage(enum.Enum):
    UNKNOWN = "no shell has printed a mark"
    PROMPTING = "a command has ended, and the prompt is still to come"
    READY = "the shell is at its first prompt"
    CONTINUING = "the shell is asking for the rest of somebody's command"
    LISTENING = "the shell is reading a job, or its set-up script"
    JOB = "a job is running"
    BUSY = "somebody else's line was entered, so anything may be in front"


_STAGES = {
    "": Stage.UNKNOWN,
    "P": Stage.PROMPTING,
    "E": Stage.PROMPTING,
    "R": Stage.READY,
    "C": Stage.CONTINUING,
    "L": Stage.LISTENING,
    "H": Stage.LISTENING,
    "A": Stage.JOB,
    "S": Stage.BUSY,
}


class ShellState(NamedTuple):
    stage: Stage
    #: "bash", "oldbash" (before 4.4), "zsh", "fish", "sh", or empty.
    kind: str
    #: The offset behind the last mark.
    offset: int
    job: JobRecord | None
    #: Whether the shell is asking for its set-up script.
    greeting: bool
    #: Whether the process that held the terminal for that shell, itself or ssh, has ended.
    gone: bool
    #: That process; 0 where processes cannot be inspected.
    holder: int


class ShellMarks:
    """Follows the marks in new output when it is asked. `_lock` guards all its state.

    What came before the handle connected, or in a gap, the recorder tells. Records hold positions,
    which are the handle's offsets plus `_shift`.
    """

    def __init__(self, reader: Reader, tape: Tape, *, created: bool) -> None:
        self._reader, self._tape = reader, tape
        self._lock = Lock()
        self._shift = tape.transcript.first
        self._marks = MarkLog(self._shift) if created else None
        self._shifted_from = self._shift  # the position from which `_shift` holds
        self._jobs: dict[str, JobRecord] = {}  # the oldest first

    def state(self) -> ShellState:
        with self._lock:
            log = self._catch_up()
            holder = _holder(log.shells[-1]) if log.shells else 0
            gone = bool(holder) and not processes.in_session(holder, self._reader.root)
            stage = Stage.BUSY if gone and not log.running else _STAGES.get(log.letter, Stage.BUSY)
            offset, greeting = log.marked - self._shift, log.letter == "H"
            return ShellState(stage, log.kind, offset, log.running, greeting, gone, holder)

    def stage(self) -> Stage:
        return self.state().stage

    def await_state(self, wanted: Callable[[ShellState], object], deadline: Deadline) -> ShellState:
        """Wait for such a state. Returns the last one at the deadline, or at the session's end."""
        reader = self._reader
        while True:
            over, end = reader.over, reader.output.end
            state = self.state()
            if wanted(state) or over or not reader.wait_for_output(end, deadline):
                return state
            if deadline.expired:
                return self.state()

    def await_change(self, state: ShellState, deadline: Deadline) -> ShellState:
        return self.await_state(lambda now: now != state, deadline)

    def since_prompt(self, state: ShellState, most: int) -> bytes | None:
        """The output since the prompt's mark; None away from a prompt, if lost, or over `most`."""
        end = self._tape.end
        size = end - state.offset
        if state.stage is not Stage.READY or size > most:
            return None
        after = self._tape.recent(end, size) if size else b""
        if len(after) < size:  # the prompt is older than this handle
            after = self._tape.before(end, size)[0]
        return after if len(after) == size else None

    def is_bare_prompt(self, state: ShellState) -> bool:
        """Whether the shell is at its prompt, and nothing visible has followed that mark."""
        after = self.since_prompt(state, _BEHIND_PROMPT)
        return after is not None and not escapes.strip(after)

    def scanned(self) -> int:
        """Bring every record up to date, and return the position up to which they are."""
        with self._lock:
            return self._catch_up().scanned

    def seen(self, id: str) -> JobRecord | None:
        """The job with this id, if it is among those that this handle has come across."""
        with self._lock:
            self._catch_up()
            return self._jobs.get(id)

    def look_up(self, id: str | None, deadline: Deadline) -> JobRecord | None:
        """The job with this id, or the latest, whenever it ran."""
        if id is not None and not is_id(id):
            return None
        told = self._ask(id, deadline, if_stopped=True)
        if not told:
            with contextlib.suppress(SessionExited):
                self._reader.ping(deadline)
        with self._lock:
            self._catch_up()
            with contextlib.suppress(SessionExited):
                self._reader.check()  # a handle that was closed meanwhile has not caught up
            if id is None and self._jobs:
                return next(reversed(self._jobs.values()))
            return self._jobs.get(id or "") or _unpack(search(told[2] if told else b"", id))

    def read(self, position: int, stop: int) -> bytes | None:
        """Some of the output from `position` on, and before `stop`; None if it is lost."""
        with self._lock:
            offset, is_live = position - self._shift, position >= self._shifted_from
        most, data = min(stop - position, _READ), None
        if is_live and offset < self._tape.end:
            data = self._tape.read(offset, most)[0]
        return data or self._tape.read_recorded(position, stop, most)[0]

    def offset_behind(self, job: JobRecord) -> int:
        with self._lock:
            return max(job.end or 0, self._shifted_from) - self._shift

    def _catch_up(self) -> MarkLog:
        log, end = self._marks or self._start_over(0), self._tape.end
        while (offset := log.position - self._shift) < end:
            data, after = self._tape.read(offset, _READ)
            if data is None:
                log = self._start_over(after)
            else:
                for job in log.feed(data):
                    self._note(job)
        return log

    def _start_over(self, offset: int) -> MarkLog:
        """Take the recorder's state. Without one, nothing is known of what precedes `offset`."""
        running = self._marks and self._marks.running
        try:
            told = self._ask(running.id if running else None, Deadline(_PATIENCE))
        except (WaitTimeout, SessionUnreachable):
            told = None
        log = MarkLog(offset + _UNRECORDED)
        if told:
            offset, log = told[0], MarkLog.load(told[1])
            for id in (running.id if running else None, None):
                if ended := _unpack(search(told[2], id)):
                    self._note(ended)
            log.running = log.running and self._note(log.running)
        if not self._marks or log.position - offset != self._shift:
            self._shift = log.position - offset
            self._shifted_from = self._shift if not self._marks else log.position
        self._marks = log
        return log

    def _ask(
        self, id: str | None, deadline: Deadline, *, if_stopped: bool = False
    ) -> tuple[int, bytes, bytes] | None:
        """From the recorder: an offset, the state there, and packed records of jobs that ended."""
        try:
            found = self._tape.consult([f"job={id}"] if id else [], deadline, if_stopped=if_stopped)
        except SessionExited:
            record = self._reader.record and self._reader.final(deadline)
            if not (record and (saved := record.get("marks"))):
                return None
            return self._tape.end, saved, record.get("jobs") or b""
        return found and (found[0], found[1]["marks"], found[1]["jobs"])

    def _note(self, job: JobRecord) -> JobRecord:
        """Keep one record for each job, which is the one that its `Job` objects hold."""
        known = self._jobs.setdefault(job.id, job)
        if known is not job:
            known.unpack(job.pack())
        if len(self._jobs) > _JOBS_HELD:
            del self._jobs[next(iter(self._jobs))]
        return known


@functools.lru_cache(64)
def _holder(shell: str) -> int:
    """The PID in a shell's name, or 0."""
    named = shell.split("-")[1:2]
    return int(named[0]) if named and named[0].isdigit() else 0


def _unpack(packed: bytes) -> JobRecord | None:
    return JobRecord("").unpack(packed) if packed else None
