"""An emulator that follows the session's terminal, and knows whether it is exact.

One that has seen every byte is. One that has not starts again from the daemon's VT text. A daemon
from 1.0 gives exactly the screen. An older one gives only its whole history, which marks no top
edge and omits blank rows at the bottom, so there the screen is the likeliest cut.

The recorder imports this module, so its imports are light.
"""

from collections.abc import Callable

from .._protocol.fields import Fields
from .emulator import VT, Emulator

_CLEARS = (b"\x1b[2J", b"\x1b[H\x1b[J", b"\x1b[H\x1b[0J", b"\x1bc")
# Cursor keys, wrapping, the cursor, the keypad, the mouse, focus reports and bracketed paste.
_COMPARED_MODES = (1, 7, 25, 66, 1000, 1002, 1003, 1004, 1006, 2004)


class Replica:
    """It starts as a new terminal does. It has no lock."""

    def __init__(
        self, size: tuple[int, int], on_answer: Callable[[bytes], object] | None = None
    ) -> None:
        self.emulator = Emulator(size, on_answer=on_answer)
        self._on_answer = on_answer
        self._knows_primary = True  # the alternate screen is always known
        self._never_saw_primary = False  # it was hidden when the daemon was asked
        self._scrolled = 0  # how many rows have left the primary screen since it was unknown

    @classmethod
    def from_daemon(cls, vt: bytes, size: tuple[int, int], *, is_history: bool) -> "Replica":
        """From the daemon's VT text: of the screen or, with `is_history`, of everything."""
        self = cls(size)
        self.emulator.feed(vt)
        self._never_saw_primary = self.emulator.alternate
        self._knows_primary = not self._never_saw_primary and (not is_history or self._cut())
        return self

    @classmethod
    def restore(cls, get: Callable[[str], bytes | None], size: tuple[int, int]) -> "Replica":
        """From the fields that `save` gave, perhaps in another version of the emulator."""
        self = cls.__new__(cls)
        try:
            self.emulator, self._on_answer = Emulator.load(get("state") or b""), None
        except ValueError:
            return cls.from_daemon(get("screen") or b"", size, is_history=False)
        self._knows_primary, self._never_saw_primary = get("exact") == b"1", False
        self._scrolled = 0
        return self

    def save(self) -> Fields:
        emulator, exact = self.emulator, b"%d" % self._knows_primary
        return {"state": emulator.save(), "screen": emulator.capture(VT, 0), "exact": exact}

    @property
    def exact(self) -> bool:
        return self._knows_primary or self.emulator.alternate

    @property
    def needs_daemon(self) -> bool:
        """Whether the program has gone back to a screen that this replica has never seen."""
        return self._never_saw_primary and not self.exact

    def feed(self, data: bytes) -> None:
        emulator = self.emulator
        on_primary = not self._knows_primary and not emulator.alternate
        above = emulator.scrollback_rows if on_primary else 0
        emulator.feed(data)
        if on_primary and not emulator.alternate and b"\x1b[?1049" not in data:
            # What was unknown has gone once it is erased, or has scrolled away.
            self._scrolled += max(emulator.scrollback_rows - above, 0)
            is_cleared = any(clear in data for clear in _CLEARS)
            self._knows_primary = is_cleared or self._scrolled >= emulator.size[0]

    def check(self, vt: bytes, *, is_history: bool, missed_output: bool) -> bool:
        """Compare with the daemon's VT text, and take that if it is better. Returns if it was."""
        theirs = Replica.from_daemon(vt, self.emulator.size, is_history=is_history)
        agrees = self._agrees(vt, theirs) and not (missed_output and self._looks_unlike(theirs))
        if not self.needs_daemon and (agrees or not (theirs.exact or missed_output)):
            return False
        theirs.emulator.feed(b"\x1b]2;%s\a" % self.emulator.title.encode())
        self.emulator = Emulator.load(theirs.emulator.save(), on_answer=self._on_answer)
        self._knows_primary, self._scrolled = theirs._knows_primary, 0
        self._never_saw_primary = theirs._never_saw_primary
        return True

    def _agrees(self, vt: bytes, theirs: "Replica") -> bool:
        ours, other = self.emulator, theirs.emulator
        lines, their_lines = ours.lines(), other.lines()
        if not theirs.exact:  # then our screen must be the end of their history
            uncut = Replica.from_daemon(vt, ours.size, is_history=False).emulator.lines()
            their_lines = uncut[len(uncut) - len(lines) :]
        return (
            (lines, ours.cursor, ours.alternate) == (their_lines, other.cursor, other.alternate)
        ) and all(ours.mode(number) == other.mode(number) for number in _COMPARED_MODES)

    def _looks_unlike(self, theirs: "Replica") -> bool:
        """Whether the same text has other styles or keys, as when a selection has moved."""
        ours, other = self.emulator, theirs.emulator
        if ours.kitty_keyboard != other.kitty_keyboard:
            return True
        # VT text leaves some detail out, so ours goes through it as theirs did.
        copy = Replica.from_daemon(ours.capture(VT, 0), ours.size, is_history=False)
        return theirs.exact and copy.emulator.styled_rows() != other.styled_rows()

    def _cut(self) -> bool:
        """Scroll away what is likely to be scrollback. Returns whether there is none."""
        emulator = self.emulator
        lines, (row, column) = emulator.lines(), emulator.cursor
        overflowed = emulator.scrollback_rows > 0
        # The cursor is usually at the end of the last line, or at the start of the next.
        down_to_cursor = row + 1 if column else row
        if len(lines) <= down_to_cursor and not overflowed:
            return True
        at_prompt = column and column >= len(lines[-1])
        if at_prompt or (not column and (overflowed or row == emulator.size[0] - 1)):
            emulator.feed(b"\x1b[1S" * (len(lines) - down_to_cursor))
        return False
