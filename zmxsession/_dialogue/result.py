"""A job's output as text, in pieces as it comes or as a `Result`."""

import codecs
import functools
import re

import attrs

from .._output import escapes
from .._protocol.frames import DEFAULT_SIZE
from .._values import Size

# A terminal swallows what follows a title that is never terminated. A result keeps it.
_UNTERMINATED = re.compile(
    rb"\x1b(?:\]\d*;?(?=[^\a\x18\x1a\x1b]*+(?!\a|\x1b\\))|[PX^_](?=[^\x18\x1a\x1b]*+(?!\x1b\\)))"
)
_FISH_END = re.compile(rb"\x1b\]133;D;\d+\a\Z")  # fish 4 prints this before its hooks run


@attrs.frozen(slots=False)
class Result:
    """What a shell command printed, and how it ended.

    Attributes:
        output: Its standard output and error together, with a line feed at each line's end. Escape
            sequences are removed, unless `escapes=True` was passed.
        exit_code: The shell's `$?` after it.
    """

    output: str
    exit_code: int
    # Each size of the terminal, with what was printed at that size.
    _printed: tuple[tuple[Size, bytes], ...] = attrs.field(
        default=(), eq=False, repr=False, kw_only=True
    )

    @functools.cached_property
    def text(self) -> str:
        """The output as a person saw it: a progress bar, say, only in its last state."""
        from .._screen.reading import as_read

        if not self._printed:
            return as_read(
                DEFAULT_SIZE, [self.output.replace("\n", "\r\n").encode(errors="replace")]
            )
        pieces: list[Size | bytes] = []
        for size, printed in self._printed:
            pieces += size, _UNTERMINATED.sub(b"", printed)
        return as_read(self._printed[0][0], pieces[1:])


def plain(printed: bytes, keep_escapes: bool) -> bytes:
    printed = printed.replace(b"\r\n", b"\n")
    if b"\x1b" not in printed:
        return printed
    if keep_escapes:
        return _FISH_END.sub(b"", printed)
    return escapes.strip(_UNTERMINATED.sub(b"", printed))


class Decoder:
    """Turns output that is split anywhere into the pieces of `Result.output`."""

    def __init__(self, keep_escapes: bool) -> None:
        self._keep_escapes = keep_escapes
        self._held = b""
        self._characters = codecs.getincrementaldecoder("utf-8")("replace")

    def feed(self, data: bytes, *, last: bool = False) -> str:
        data, self._held = self._held + data, b""
        if not last:
            # A final ESC may begin the terminator of the sequence before it.
            body = data.removesuffix(b"\x1b")
            unfinished = b"" if self._keep_escapes else escapes.unfinished(body)
            cut = len(body[: len(body) - len(unfinished)].removesuffix(b"\r"))
            data, self._held = data[:cut], data[cut:]
        return self._characters.decode(plain(data, self._keep_escapes), last)
