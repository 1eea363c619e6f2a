"""`Job`: one shell command, whose output lies between its marks."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

from .._deadline import TIMEOUT, Deadline
from .._errors import OutputLost, SessionExited, WaitTimeout, ZmxError
from .._host.lock import Lock
from .._output import matching
from .._output.escapes import PASTE_ON
from .._output.held import SHOWN
from .._output.matching import Pattern, Patterns
from .._output.stream import Stream
from .._output.tape import Tape
from .._protocol.marks import JobRecord
from .._values import Match, Size
from .result import Decoder, Result, plain
from .shell import Shell
from .span import Span

OUTPUT_LIMIT = 64 << 20

_READ = 1 << 20
_RECORDER_WAIT = 1.0  # for it to store the last change of size


class Job:
    """A command in a session's shell, from `Session.start` or `Session.job`.

    The command runs on whatever becomes of this object or of its process. `id` names the job to
    `Session.job`, in any process. Iterating over it is `output()`. Every method is thread-safe.
    """

    def __init__(
        self,
        shell: Shell,
        tape: Tape,
        record: JobRecord,
        command: str | None,
        escapes: bool,
        size: Callable[[], Size],
    ) -> None:
        self.id = record.id
        self._shell, self._record, self._command, self._escapes = shell, record, command, escapes
        self._size = size  # a method of the Session, which keeps that handle open
        self._first_size = None if command is None else size()  # known only to who started it
        self._tape = tape
        self._span = Span(shell.marks, record)
        self._stream = Stream(shell.reader, self._span, 0)
        self._lock = Lock()  # guards what has been collected
        self._printed, self._collected = bytearray(), 0

    def __repr__(self) -> str:
        return f"<Job {self.id}>"

    def __iter__(self) -> Iterator[str]:
        return self.output()

    @property
    def command(self) -> str | None:
        """The command; None if it was started elsewhere, and the transcript has dropped it."""
        if self._command is None and (found := self._shell.command_of(self._record)) is not None:
            self._command = found.decode(errors="surrogateescape")
        return self._command

    @property
    def done(self) -> bool:
        """Whether the command or its session has ended. This never waits."""
        return self.exit_code is not None or self._shell.reader.status is not None

    @property
    def exit_code(self) -> int | None:
        """The command's `$?`, or None while it runs. It is kept for longer than the output."""
        status = self._shell.reader.status
        self._shell.marks.scanned()
        if self._record.code is None and self._record.start is not None and status:
            return status.shell_code  # the command has ended the shell
        return self._record.code

    def wait(self, timeout: float | None = None) -> Result:
        """Wait for the command to end, and return its output and code. It can be called again.

        `timeout` is in seconds, and None means no limit. After a `WaitTimeout` the command runs
        on. Raises `OutputLost` if the output is over 64 MiB or no longer held whole, and
        `SessionExited` if the session ended without a code.
        """
        return self._collect(Deadline(timeout))

    def _collect(self, deadline: Deadline) -> Result:
        while True:
            seen, code = self._shell.reader.output.end, self._end()
            with self._lock:
                end = self._span.end
                while self._collected < end and len(self._printed) <= OUTPUT_LIMIT:
                    data, after = self._read(self._collected)
                    self._printed[self._collected :] = data  # harmless to repeat after Ctrl-C
                    self._collected = after
                if len(self._printed) > OUTPUT_LIMIT:
                    raise self._lost(
                        f"it is over {OUTPUT_LIMIT} bytes; iterate over the job, or use a file"
                    )
                if code is not None:
                    return self._result(bytes(self._printed[:end]), code)
            self._pause(seen, deadline)

    def output(self, timeout: float | None = None) -> Iterator[str]:
        """The pieces of the command's output, from its start and as they come, until it ends.

        `timeout` is in seconds for the whole of it. Raises as `wait` does, but has no size limit.
        """
        decoder = Decoder(self._escapes)
        for data in self._pieces(0, Deadline(timeout)):
            if text := decoder.feed(data):
                yield text
        if text := decoder.feed(b"", last=True):
            yield text

    def _pieces(self, offset: int, deadline: Deadline) -> Iterator[bytes]:
        """The bytes from `offset` on, as they come."""
        while True:
            seen, code = self._shell.reader.output.end, self._end()
            end = self._span.end
            while offset < end:
                data, offset = self._read(offset)
                yield data
            if code is not None:
                break
            self._pause(seen, deadline)
        self._check_whole()

    def expect(self, pattern: Patterns, timeout: float | None = TIMEOUT) -> Match:
        """Wait for text in the command's output, never in its echo, and consume up to it.

        `pattern` is as for `Session.expect`, and `timeout` is in seconds. Raises `WaitTimeout` if
        nothing matches in time, and at once if the command has ended without a match.
        """
        return self._expect(matching.as_tuple(pattern), self._stream, Deadline(timeout))

    def _expect(self, patterns: tuple[Pattern, ...], stream: Stream, deadline: Deadline) -> Match:
        with stream.searching(patterns) as search:
            while True:
                seen, code = self._shell.reader.output.end, self._end()
                if match := stream.look(search, deadline):
                    return match
                if code is not None or deadline.expired:
                    when = f"in {deadline}" if code is None else f"before its end, with code {code}"
                    wanted = matching.describe(patterns)
                    raise self._timeout(f"job {self.id} did not print {wanted} {when}.")
                self._shell.await_output(self._record, seen, deadline)

    def interrupt(self, *, timeout: float | None = TIMEOUT) -> None:
        """Press Ctrl-C, unless the command has ended already.

        `timeout` and the errors are as for `Session.interrupt`.
        """
        deadline = Deadline(timeout)
        self._shell.await_start(self._record, deadline)
        if not self.done:
            with contextlib.suppress(SessionExited):  # then it has ended by now
                self._shell.sender.interrupt(deadline)

    def _end(self) -> int | None:
        """The code, or None while the command runs. Raises if no code can come any more."""
        over, code = self._shell.reader.over, self.exit_code
        if code is None and over:
            self._shell.reader.check()
        return code

    def _read(self, offset: int) -> tuple[bytes, int]:
        data, after = self._span.read(offset, _READ)
        if data is None:
            raise self._lost("part of it was never received, or is no longer kept")
        return data, after

    def _pause(self, seen: int, deadline: Deadline) -> None:
        if deadline.expired:
            raise self._timeout(
                f"job {self.id} did not finish in {deadline}, and was left running."
            )
        self._shell.await_output(self._record, seen, deadline)

    def _result(self, printed: bytes, code: int) -> Result:
        self._check_whole()
        if "l" in self._record.flags:  # the next prompt came before the mark
            at = printed.rfind(PASTE_ON)  # which line editors print before the prompt
            printed = printed[: at if at >= 0 else printed.rfind(b"\n", 0, -1) + 1]
        output = plain(printed, self._escapes).decode(errors="replace")
        if b"\x1b" in printed or b"\b" in printed or "\r" in output:
            return Result(output, code, printed=self._by_size(printed))
        return Result(output, code)

    def _by_size(self, printed: bytes) -> tuple[tuple[Size, bytes], ...]:
        """The output, cut where the size changed. A redraw reads right only at its own size."""
        if (present := self._size()) == self._first_size:
            return ((present, printed),)
        from .._output import replay

        with contextlib.suppress(ZmxError):
            self._tape.nudge_recorder(Deadline(_RECORDER_WAIT))
        start, transcript = self._span.position, self._tape.transcript
        sizes = dict(replay.sizes(transcript, start, start + len(printed)))
        transcript.release()
        sizes = sizes or {start: self._first_size or present}
        cuts = itertools.pairwise([*sizes, start + len(printed)])
        return tuple((sizes[at], printed[at - start : end - start]) for at, end in cuts)

    def _check_whole(self) -> None:
        if "p" in self._record.flags:
            raise self._lost(
                "the shell's output goes through a pipe, as after `exec > >(tee log)`, "
                "so it arrives at any time; run('exec >/dev/tty 2>&1') ends that"
            )

    def _lost(self, why: str) -> OutputLost:
        code = self.exit_code
        state = "may still be running" if code is None else f"ended with code {code}"
        error = OutputLost(f"job {self.id} {state}, but its output cannot be given: {why}")
        error.job = self
        return error

    def _timeout(self, message: str) -> WaitTimeout:
        with contextlib.suppress(WaitTimeout, SessionExited):
            if not self.done and self._shell.front.look(Deadline(0)).waits_for_input:
                message += " It seems to be waiting for input."
        end = self._span.end
        tail = self._span.read(max(end - SHOWN, 0), SHOWN)[0] or b""
        shown = plain(tail, False).decode(errors="replace")
        error = WaitTimeout(f"{message}\nLast output:\n{shown}")
        error.job = self
        return error
