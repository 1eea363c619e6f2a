"""`run`: one command in a shell, with exactly its output and its exit code."""

import contextlib
import os
import signal

from .._deadline import Deadline
from .._errors import OutputLost, WaitTimeout
from .._pure import escapes, script
from .._system import processes
from .._values import Result
from .parts import Parts

OUTPUT_LIMIT = 64 << 20

_READ = 1 << 20
_QUIET = 0.1  # of silence before we ask whether the command was cut short
_LONGEST_MARKER = 64
_NOTE = 32


class _Command:
    """A command that was typed, and what has been seen of it."""

    def __init__(self) -> None:
        self.nonce = os.urandom(6).hex()
        self.markers = script.marker_pattern(self.nonce)
        self.offset = 0
        self.interrupt = b""  # the ledger's token when it was typed
        self.shell: int | None = None  # the shell's PID, once it has begun the command
        self.local = False  # the shell is a process of this terminal, and not behind ssh
        self.carrier: int | None = None  # the foreground job when it was typed: the shell, or ssh
        self.output = bytearray()
        self.searched = 0
        self.keeps_output = True
        self.cut: int | None = None  # where its output ends, if it was cut short
        self.code: int | None = None


class Shell:
    """Its state is guarded by the dialogue lock."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._unfinished: _Command | None = None

    def run(self, text: bytes, keep_escapes: bool, deadline: Deadline) -> tuple[Result, int]:
        """The result, and the offset of the output that follows it."""
        parts = self._parts
        command = _Command()
        line = script.wrap(text, command.nonce).encode()
        with parts.dialogue(deadline) as note:
            self._await_prompt(note, deadline)
            command.carrier = parts.device.foreground()
            with parts.sender.turn(deadline) as turn:
                command.offset, command.interrupt = parts.reader.output.end, turn.book.interrupt
                # Ctrl-U erases anything half typed; if the terminal changes mode under it, it
                # spoils only the `:`. LF ends a line in every mode.
                turn.write(b"\x15 :; " + line + b"\n")
            self._follow(command, note, deadline)
        assert command.code is not None
        output = bytes(command.output).replace(b"\r\n", b"\n")
        output = output if keep_escapes else escapes.strip(output)
        return Result(output.decode(errors="replace"), command.code), command.offset

    def _await_prompt(self, note: int, deadline: Deadline) -> None:
        """Wait for a command that an earlier call left running, which could read ours as input."""
        shell, _, nonce = os.pread(note, _NOTE, 0).decode().strip().partition(" ")
        earlier, self._unfinished = self._unfinished, None
        busy = "the shell is still busy with an earlier command, so nothing was typed"
        device = self._parts.device
        if earlier and earlier.nonce == nonce and (earlier.shell or device.unread()):
            try:
                self._follow(earlier, note, deadline)
            except OutputLost:
                pass
            except WaitTimeout:
                raise WaitTimeout(f"{busy}: wait longer, or interrupt() it") from None
            else:
                return
        if shell.isdigit() and not any(
            not processes.in_session(int(shell), device.root) or device.foreground() == int(shell)
            for _ in deadline.polls(0.05)
        ):
            raise WaitTimeout(f"{busy}: wait longer, or interrupt() it")

    def _follow(self, command: _Command, note: int, deadline: Deadline) -> None:
        reader = self._parts.reader
        _write_note(note, command)
        try:
            while command.code is None:
                over = reader.over
                if command.offset < reader.output.end:
                    self._take(command, note)
                elif over:
                    self._end_with_shell(command)
                elif not reader.wait_for_output(command.offset, deadline.within(_QUIET)):
                    self._probe_if_cut_short(command, deadline)
                if command.code is None and deadline.expired and not over:
                    raise _timeout(command, deadline)
        except BaseException as error:
            if not isinstance(error, OutputLost) or len(command.output) > OUTPUT_LIMIT:
                self._unfinished, command.keeps_output = command, False
            raise
        os.ftruncate(note, 0)

    def _take(self, command: _Command, note: int) -> None:
        data, command.offset = self._parts.reader.read(command.offset, _READ)
        if data is None:
            raise OutputLost(
                "part of the command's output was lost, as when the connection drops; "
                "it may still be running: see history()"
            )
        output = command.output
        output += data
        while found := command.markers.search(output, command.searched):
            kind, number, (start, end) = found[1], int(found[2]), found.span()
            if kind != b"S":
                command.code, command.offset = number, command.offset - (len(output) - end)
                del output[start if kind == b"E" else command.cut :]
                return
            command.shell, command.searched = number, 0
            command.local = processes.in_session(number, self._parts.device.root)
            del output[:end]
            _write_note(note, command)
        if not command.keeps_output or command.shell is None:
            del output[:-1024]
        command.searched = max(len(output) - _LONGEST_MARKER, 0)
        if len(output) > OUTPUT_LIMIT:
            raise OutputLost(
                f"the command printed over {OUTPUT_LIMIT} bytes, and runs on: "
                "interrupt() it, and send its output to a file"
            )

    def _probe_if_cut_short(self, command: _Command, deadline: Deadline) -> None:
        """Ask for `$?` again if the shell is back at its prompt without having reported it.

        Ctrl-C makes a shell drop the rest of the line, and `exec` or `exit` replaces the shell.
        """
        parts, tail = self._parts, command.output[-1024:]
        if command.cut is not None or parts.reader.over:
            return
        with contextlib.closing(parts.sender.peek()) as book:
            interrupted = book.interrupt != command.interrupt or b"^C" in tail
        if command.shell is None:
            if interrupted and not parts.device.unread():  # the line itself was discarded
                command.code, command.output = 128 + signal.SIGINT, bytearray()
            return
        editing = tail.rfind(b"\x1b[?2004h") > tail.rfind(b"\x1b[?2004l")
        watched = command.shell if command.local else command.carrier
        if watched and not processes.in_session(watched, parts.device.root):
            at_prompt = parts.device.foreground() != watched  # else the whole session is ending
        elif command.local:
            at_prompt = (interrupted or editing) and parts.device.foreground() == command.shell
        else:
            at_prompt = interrupted
        if at_prompt:
            command.cut = command.output.rfind(b"\n") + 1
            probe = f" {script.probe(command.nonce)}\n"
            parts.sender.send(probe.encode(), deadline.at_least(1))

    def _end_with_shell(self, command: _Command) -> None:
        reader = self._parts.reader
        code = reader.status.shell_code if reader.status else None
        if command.shell is None or code is None:
            reader.check()
        command.code = code


def _write_note(note: int, command: _Command) -> None:
    """Tell the next call, in whichever process, which shell is busy and with whose command."""
    shell = command.shell if command.local else "-"
    os.pwrite(note, f"{shell} {command.nonce}".ljust(_NOTE).encode(), 0)


def _timeout(command: _Command, deadline: Deadline) -> WaitTimeout:
    what = "finish" if command.shell else "start (is a shell at its prompt?)"
    tail = escapes.strip(bytes(command.output[-1000:])).decode(errors="replace").replace("\r", "")
    shown = f"\nLast output:\n{tail}" if command.shell else ""  # before that, it is our own echo
    return WaitTimeout(
        f"the command did not {what} in {deadline}; it was left running, and interrupt() stops it."
        + shown
    )
