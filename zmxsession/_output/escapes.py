"""Escape sequences in a stream that may be split anywhere."""

import re

# As in a terminal, ESC, CAN and SUB end any sequence. So none holds a second ESC, and only the
# last ESC of a piece can start an unfinished one.
_BODY = rb"\[[ -?]*[@-~]?|\][^\a\x18\x1a\x1b]*\a?|[PX^_][^\x18\x1a\x1b]*|[ -/]*[0-~]?"
_COLOUR = rb"\[[0-;]*+m"  # most sequences are these, so they are tried first
_MOVE = rb"(?:\[(?:[0-9]{0,3}(?:;[0-9]{0,3})?[A-H`bdf]|u)|8)"
_LONGEST_MOVE = len("\x1b[999;999H")
PASTE_ON, PASTE_OFF = b"\x1b[?2004h", b"\x1b[?2004l"  # bracketed paste
LONE_CR = re.compile(rb"\r(?!\n)")
MOVE = re.compile(f"\x1b({_MOVE.decode()})")  # of the cursor, or a repeat of the last character
SEQUENCE = re.compile(rb"\x1b(?:%s|%s)" % (_COLOUR, _BODY))
# Starting a match costs most, so each takes in some more colours, and captures the text between.
MORE_COLOURS = rb"([^\x1b]*+)(?:\x1b%s|)" % _COLOUR * 5
_NO_MOVE = re.compile(rb"\x1b(?:%s|(?!%s)(?:%s))%s" % (_COLOUR, _MOVE, _BODY, MORE_COLOURS))
_UNFINISHED = re.compile(rb"\x1b(?:\[[ -?]*|\][^\a\x18\x1a]*|[PX^_][^\x18\x1a]*|[ -/]*)")
_MODE_CHANGE = re.compile(rb"\x1b(?:\[\?([0-9;]{1,64})([hl])|c)")
_LONGEST_MODE_CHANGE = 68


def opening(sequence: bytes) -> bytes:
    """What must be kept of an unfinished sequence to know its kind, or a short one whole."""
    return sequence if len(sequence) < _LONGEST_MOVE else sequence[:2].ljust(_LONGEST_MOVE)


def strip(data: bytes) -> bytes:
    return SEQUENCE.sub(b"", data) if b"\x1b" in data else data


def strip_all_but_moves(data: bytes) -> bytes:
    return b"".join(_NO_MOVE.split(data))


def unfinished(data: bytes) -> bytes:
    """The sequence that `data` ends in the middle of, if any."""
    at = data.rfind(b"\x1b")
    return data[at:] if at >= 0 and _UNFINISHED.fullmatch(data, at) else b""


class ModeScanner:
    """Follows the private modes that a program sets, so that an attach can undo them."""

    def __init__(self) -> None:
        self.modes: dict[int, bool] = {}
        self._carry = b""

    def feed(self, data: bytes) -> None:
        data = self._carry + data
        for numbers, switch in _MODE_CHANGE.findall(data):
            if not numbers:  # a full reset
                self.modes.clear()
            for number in filter(None, numbers.split(b";")):
                self.modes[int(number)] = switch == b"h"
        self._carry = unfinished(data[-_LONGEST_MODE_CHANGE:])
