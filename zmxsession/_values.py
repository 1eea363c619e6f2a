"""The frozen values that calls return."""

import attrs

Size = tuple[int, int]


@attrs.frozen
class ExitStatus:
    """How a program ended: with an exit `code`, or by the `signal` of this number.

    The other field is None. Both are None if nobody observed the end.
    """

    code: int | None = None
    signal: int | None = None

    @property
    def shell_code(self) -> int | None:
        """The status as a shell's `$?` would show it: the code, or 128 plus the signal."""
        return self.code if self.signal is None else 128 + self.signal


@attrs.frozen
class Match:
    """What a pattern matched, in the output or on the screen.

    Attributes:
        index: Which pattern of a list matched, counted from 0.
        text: The text that it matched.
        before: The text before the match, from the previous match or the top of the screen.
        groups: The groups of a regular expression.
        dropped: Whether part of `before` is missing, because it was too long or was not kept.
        row: The row of the match's first cell. None for a match in the output.
        column: The column of that cell, or None.
    """

    index: int
    text: str
    before: str
    groups: tuple[str | None, ...] = ()
    dropped: bool = False
    row: int | None = attrs.field(default=None, eq=False)
    column: int | None = attrs.field(default=None, eq=False)
