"""Which of the emulator's answers are typed, and when. None may land as somebody's text."""

import fcntl
import os
import struct
import termios

from .._deadline import Deadline
from .._host import processes
from .._protocol import frames

_ATTRIBUTES = (b"\x1b[?62;22c", b"\x1b[>1;10;0c")  # the answers to the two device-attribute queries
_PATIENCE = 0.3  # for the program to begin listening
_INPUT_PATIENCE = 5.0  # for somebody's long input to end
_MOST_WAITING = 1000  # answers; later ones are dropped
_MOST_UNREAD = 2048  # a program that asks and never reads must not fill the daemon's queue
_EDITING_SHELLS = ("bash", "zsh", "sh")  # at their prompt, these never ask


class Answers:
    """An answer is *doubtful* until it is known that no person's terminal gives it. Then it waits.

    `always_answers`: whether the daemon answers device attributes after a person has left.
    """

    def __init__(self, always_answers: bool) -> None:
        self.doubtful: list[bytes] = []
        self.waiting: list[bytes] = []
        #: False if no terminal has led since it was last known that none did.
        self.may_be_led = False
        self.muted = False
        self._daemon_answers_attributes = True
        self._daemon_always_answers = always_answers
        self._patience = self._input_patience = Deadline(0)

    def note(self, answer: bytes) -> None:
        if answer in _ATTRIBUTES and self._daemon_answers_attributes:
            # The daemon has answered this one, ahead of ours to any earlier query. Programs stop
            # reading at its answer, so ours would be left over as typed text.
            self.clear()
        elif len(self.doubtful) + len(self.waiting) < _MOST_WAITING and not self.muted:
            self.doubtful.append(answer)
            if not self.may_be_led:
                self.decide(person_answers=False)

    def note_pixels(self, pixels: tuple[int, int]) -> None:
        """Before 0.8.1, a daemon stops answering for good once a terminal has led."""
        self.may_be_led = pixels not in (frames.UNLED_PIXELS, frames.VACATED_PIXELS)
        if pixels != frames.UNLED_PIXELS and not self._daemon_always_answers:
            self._daemon_answers_attributes = False

    def decide(self, *, person_answers: bool) -> None:
        """Settle the doubtful answers for good, whoever attaches or leaves afterwards."""
        if not self.waiting:
            self._patience = Deadline(_PATIENCE)
            self._input_patience = Deadline(_INPUT_PATIENCE)
        if not person_answers:
            self.waiting += self.doubtful
        self.doubtful.clear()

    def clear(self) -> None:
        self.doubtful.clear()
        self.waiting.clear()

    def may_go(self, takes_pastes: bool) -> bool:
        """Whether the waiting answers are wanted now. Those that stay unwanted are dropped."""
        if _is_listening(takes_pastes):
            return True
        if self._patience.expired:
            self.waiting.clear()
        return False

    def put_off(self) -> None:
        """Somebody's input is on its way."""
        self._patience = Deadline(_PATIENCE)
        if self._input_patience.expired:
            self.waiting.clear()

    def take(self) -> bytes:
        answers = b"".join(self.waiting)
        self.waiting.clear()
        return answers


def _is_listening(takes_pastes: bool) -> bool:
    """Whether the terminal is in the hands of a program that can tell an answer from typing."""
    *_, local, _, _, characters = termios.tcgetattr(0)
    if local & termios.ICANON:
        return False
    if struct.unpack("i", fcntl.ioctl(0, termios.FIONREAD, bytes(4)))[0] > _MOST_UNREAD:
        return False
    # No shell's editor turns the signal keys off. fzf does, and runs in the shell's process group.
    if not local & termios.ISIG and characters[termios.VMIN]:
        return True
    # A shell's editor takes Ctrl-V from the terminal at once, and may ask for pastes only later.
    if not takes_pastes and characters[termios.VLNEXT] == b"\x16":
        return True
    program = next(iter(processes.arguments(os.tcgetpgrp(0))), "")
    return os.path.basename(program).lstrip("-") not in _EDITING_SHELLS
