"""`run`: one command in a shell, with exactly its output and its exit code."""

import contextlib
import os
import re
import signal
from io import FileIO

from .._deadline import Deadline
from .._errors import OutputLost, SessionExited, WaitTimeout
from .._host import processes
from .._output import escapes
from .._values import Result
from . import script
from .parts import Parts

OUTPUT_LIMIT = 64 << 20

_READ = 1 << 20
_QUIET = 0.1  # of silence before we ask whether the command was cut short
_LONGEST_MARKER = 64
_NOTE = 64
_PROMPT_ENDS = tuple("$#%❯")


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
        with parts.dialogue_file() as note, parts.dialogue(note, deadline):
            self._await_prompt(note, deadline)
            command.carrier = parts.device.foreground()
            with parts.sender.file() as file, parts.sender.turn(file, deadline) as turn:
                command.offset, command.interrupt = parts.reader.output.end, turn.ledger.interrupt
                # Tells the next call, in whichever process, that a command may be running.
                os.pwrite(note.fileno(), f"{command.nonce} {command.interrupt.hex()}".encode(), 0)
                turn.write(line)
            self._follow(command, note, deadline)
        assert command.code is not None
        output = bytes(command.output).replace(b"\r\n", b"\n")
        output = output if keep_escapes else escapes.strip(output)
        return Result(output.decode(errors="replace"), command.code), command.offset

    def _await_prompt(self, note: FileIO, deadline: Deadline) -> None:
        """Wait for a command that an earlier call left running, which could read ours as input."""
        earlier, self._unfinished = self._unfinished, None
        if not (unfinished := os.pread(note.fileno(), _NOTE, 0).decode()):
            return
        nonce, _, token = unfinished.partition(" ")
        with contextlib.suppress(WaitTimeout):
            if earlier and earlier.nonce == nonce and earlier.shell:
                with contextlib.suppress(OutputLost):
                    self._follow(earlier, note, deadline)
                    return
            if any(self._is_free(token, deadline) for _ in deadline.polls(_QUIET)):
                return
        raise WaitTimeout(
            "the shell is still busy with an earlier command, so nothing was typed: "
            "wait longer, or press C-c in the session"
        )

    def _is_free(self, token: str, deadline: Deadline) -> bool:
        """Whether the shell has finished a command whose end marker we cannot see."""
        parts = self._parts
        parts.reader.sync(deadline.at_least(1))
        if parts.device.unread():
            return False
        parts.device.await_sleep(deadline.within(_QUIET))
        if (idle := self._shell_is_idle()) is not None:
            return idle
        # Of a shell behind ssh, only its screen is known.
        interrupted = parts.sender.ledger().interrupt.hex() != token
        return interrupted or parts.poller.screen(deadline.at_least(1)).text.endswith(_PROMPT_ENDS)

    def _shell_is_idle(self) -> bool | None:
        device = self._parts.device
        group = device.foreground()
        return processes.is_idle_shell(group, device.root, script.WITNESS) if group else None

    def _follow(self, command: _Command, note: FileIO, deadline: Deadline) -> None:
        reader = self._parts.reader
        try:
            while command.code is None:
                over = reader.over
                if command.offset < reader.output.end:
                    self._take(command)
                elif over:
                    self._end_with_shell(command)
                elif not reader.wait_for_output(command.offset, deadline.within(_QUIET)):
                    with contextlib.suppress(SessionExited):  # the next turn sees to that
                        self._probe_if_cut_short(command, deadline)
                if command.code is None and deadline.expired and not over:
                    raise _timeout(command, deadline)
        except BaseException as error:
            if not isinstance(error, OutputLost) or len(command.output) > OUTPUT_LIMIT:
                self._unfinished, command.keeps_output = command, False
            raise
        note.truncate(0)

    def _take(self, command: _Command) -> None:
        data, command.offset = self._parts.tape.read(command.offset, _READ)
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
        interrupted = parts.sender.ledger().interrupt != command.interrupt
        # The key's echo counts too, unless it is that of a press before the command was typed.
        since = tail if command.shell else tail.partition(command.nonce.encode())[2]
        interrupted |= re.search(rb"\^C[\r\x1b]", since) is not None
        if command.shell is None:
            if interrupted and not parts.device.unread():  # the line itself was discarded
                command.code, command.output = 128 + signal.SIGINT, bytearray()
            return
        idle = None
        if command.local or parts.device.foreground() != command.carrier:
            idle = self._shell_is_idle()
        if interrupted if idle is None else idle:
            parts.reader.sync(deadline.at_least(1))
            if command.offset == parts.reader.output.end:  # else the end marker may be in it
                command.cut = max(command.output.rfind(b"\n") + 1, command.output.rfind(b"^C"))
                probe = f" {script.probe(command.nonce)}\n"
                parts.sender.send(probe.encode(), deadline.at_least(1))

    def _end_with_shell(self, command: _Command) -> None:
        reader = self._parts.reader
        code = reader.status.shell_code if reader.status else None
        if command.shell is None or code is None:
            reader.check()
        command.code = code


def _timeout(command: _Command, deadline: Deadline) -> WaitTimeout:
    what = "finish" if command.shell else "start (is a shell at its prompt?)"
    tail = escapes.strip(bytes(command.output[-1000:])).decode(errors="replace").replace("\r", "")
    shown = f"\nLast output:\n{tail}" if command.shell else ""  # before that, it is our own echo
    return WaitTimeout(
        f"the command did not {what} in {deadline}; it was left running, for C-c to stop." + shown
    )
