"""The one terminal emulator, shared by the recorder, the handles and the built-in daemon.

The recorder imports this module, so it must stay free of slow imports, `typing` included.
"""

import ctypes
from ctypes import byref, c_bool, c_size_t, c_uint64, c_void_p

from . import ghostty, raw
from .ghostty import Data, Option, check

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PLAIN, VT, HTML = range(3)  # zmx and ghostty number the formats alike
CANCEL = b"\x18"  # ends whatever sequence has begun
# Private modes. During a synchronized update, the screen is half drawn.
WRAPPING, FOCUS_REPORTS, BRACKETED_PASTE, SYNCHRONIZED_UPDATE = 7, 1004, 2004, 2026
CELL_PIXELS = (8, 16)  # the width and height that programs are told
FOREGROUND, BACKGROUND = (0xE5, 0xE5, 0xE5), (0x28, 0x2C, 0x34)

# Only payloads that draw nothing here are longer: images, clipboards and hidden events.
_LONGEST_SEQUENCE = 64 << 10
_IGNORED_STRING = b"\x1b]99999;"
_CLEAR_HIDDEN_SCREEN = b"\x1b[?47h\x1b[2J\x1b[?47l"
_CELL_BYTES, _ROW_CELLS = 9, 16  # the memory of a cell, and that of a row itself, in cells
_END_PROMPT = b"\x1b]133;D\a"
# Asked about sizes sent as input (2048) or the mouse in pixels (1016), say that they are unknown.
# Textual would rely on both, and a person who attaches later may have neither, or other pixels.
_DISOWNED = {b"\x1b[?%d;2$y" % mode: b"\x1b[?%d;0$y" % mode for mode in (1016, 2048)}


class Emulator:
    """A terminal without a window. It has no lock: use it from one thread at a time.

    Sizes are (rows, columns). About `scrollback` rows are kept above the screen, and always some
    hundred. `on_answer` is called, before `feed` or `resize` returns, with each answer that a
    terminal would type.
    """

    def __init__(
        self,
        size: tuple[int, int],
        *,
        scrollback: int = 0,
        on_answer: "Callable[[bytes], object] | None" = None,
    ) -> None:
        self._prepare()
        check(self._library.ghostty_terminal_new(None, byref(self.handle), size[1], size[0]))
        self._scrollback = scrollback
        self._limit_scrollback(size)
        self._set(Option.CONTINUATION_MAX_BYTES, byref(c_size_t(_LONGEST_SEQUENCE)))
        self._set(Option.FOREGROUND, ghostty.Rgb(*FOREGROUND))
        self._set(Option.BACKGROUND, ghostty.Rgb(*BACKGROUND))
        self._configure(on_answer)

    @classmethod
    def load(
        cls, data: bytes, *, on_answer: "Callable[[bytes], object] | None" = None
    ) -> "Emulator":
        """The emulator that `save` described. Raises ValueError if `data` cannot be decoded."""
        self = cls.__new__(cls)
        self._prepare()
        library, decoder = self._library, c_void_p()
        length = c_size_t(len(data))
        check(library.ghostty_snapshot_decoder_new_buf(None, byref(decoder), data, length))
        try:
            for option, value in (
                (ghostty.DECODER_MAX_CONTINUATION_BYTES, c_size_t(_LONGEST_SEQUENCE)),
                (ghostty.DECODER_RETAIN_CONTINUATION, c_bool(True)),
            ):
                check(library.ghostty_snapshot_decoder_set(decoder, option, byref(value)))
            check(library.ghostty_snapshot_decoder_decode(decoder, byref(self.handle)))
        finally:
            library.ghostty_snapshot_decoder_free(decoder)
        self._configure(on_answer)
        return self

    def save(self) -> bytes:
        """The whole state, even in the middle of a sequence. Only this version can load it."""
        if saved := self._encode():
            return saved
        # ghostty refuses a screen that it finds inconsistent. What a person sees can still be kept.
        redrawn = Emulator(self.size)
        redrawn.feed(self.as_vt() + self._unfinished())
        return redrawn._encode()

    def __del__(self) -> None:
        if handle := getattr(self, "handle", None):
            self._library.ghostty_terminal_free(handle)

    def feed(self, data: bytes | bytearray | memoryview) -> None:
        """Take the program's output, split anywhere."""
        data = bytes(data)
        self._library.ghostty_terminal_vt_write(self.handle, data, c_size_t(len(data)))
        self._deliver_answers()

    def resize(self, size: tuple[int, int]) -> None:
        """Change the size, and wrap the primary screen's lines anew."""
        if self._number(Data.CURSOR_AT_PROMPT) and self.between_sequences:
            self.feed(_END_PROMPT)  # ghostty can clear a marked prompt, which zmx never does
        if size[1] > self.size[1]:
            self._limit_scrollback(size)
        before = self._encode() if size[1] < self.size[1] else b""
        self._resize(size)
        if before and not self._encode():
            self._narrow_again(before, size)
        self._deliver_answers()

    @property
    def size(self) -> tuple[int, int]:
        return self._number(Data.ROWS), self._number(Data.COLUMNS)

    @property
    def cursor(self) -> tuple[int, int]:
        return self._number(Data.CURSOR_ROW), self._number(Data.CURSOR_COLUMN)

    @property
    def wrap_pending(self) -> bool:
        """Whether the last character filled its row, so that the cursor is still on top of it."""
        return bool(self._number(Data.WRAP_PENDING))

    @property
    def cursor_visible(self) -> bool:
        return bool(self._number(Data.CURSOR_VISIBLE))

    @property
    def alternate(self) -> bool:
        return bool(self._number(Data.ALTERNATE))

    @property
    def title(self) -> str:
        title = ghostty.Span()
        self._library.ghostty_terminal_get(self.handle, Data.TITLE, byref(title))
        return ctypes.string_at(title.start, title.length).decode(errors="replace")

    def mode(self, number: int) -> bool:
        """Whether a DEC private mode is set. One that ghostty does not know never is."""
        mode = ghostty.Mode(number)
        self._library.ghostty_terminal_get(self.handle, Data.MODE, byref(mode))
        return bool(mode.value)

    def lines(self) -> list[str]:
        """The screen's rows, without blanks at the end of each or blank rows at the bottom."""
        text = self._format(self._plain, self._rows(0)).decode(errors="replace").rstrip("\n")
        return text.split("\n") if text else []

    @property
    def scrollback_rows(self) -> int:
        return self._number(Data.SCROLLBACK_ROWS)

    @property
    def between_sequences(self) -> bool:
        """Whether the output so far ends outside any sequence or character."""
        return bool(self._number(Data.BETWEEN_SEQUENCES))

    def text_from(self, row: int) -> str:
        """The text from a row on, with wrapped lines whole and printed spaces kept.

        Row 0 is the scrollback's first.
        """
        options = _options(PLAIN)
        options.unwrap, options.trim = True, False
        rows = range(row, self._rows(0).stop)
        return self._format(options, rows).decode(errors="replace").rstrip("\n")

    def history(self, format: int) -> bytes:
        """The scrollback and the screen, as zmx's History gives them."""
        return self._format(_options(format), None)

    def capture(self, format: int, scrollback: int) -> bytes:
        """The screen, with up to so many rows from above it."""
        return self._format(_options(format), self._rows(scrollback))

    def styled_rows(self) -> bytes:
        """The screen's text and styles as VT text, without the cursor and the modes."""
        return self._format(_options(VT, state=False), self._rows(0))

    def snapshot(self) -> bytes:
        """What restores the scrollback, the screen and the modes on a person's terminal."""
        if not (above := self.scrollback_rows):
            return self.capture(VT, 0)
        scrollback = self._format(_options(VT, state=False), range(above))
        return scrollback + b"\x1b[0m" + b"\r\n" * self.size[0] + b"\x1b[H" + self.capture(VT, 0)

    def as_vt(self) -> bytes:
        """What redraws the screen, with its modes and title, on a fresh terminal of this size."""
        # The formatter writes the modes, then the rows, then the rest of the state.
        row = self._rows(0)[:1]
        options = _options(VT, state=False)
        text = self._format(options, row)
        options.extras.modes = True
        modes = self._format(options, row).removesuffix(text)
        rest = self._format(_options(VT), row).removeprefix(modes + text)
        suspended = b"".join(mode for mode in (b"\x1b[4h", b"\x1b[?7l") if mode in modes)
        cells = b"\x1b[4l\x1b[?7h" + raw.redraw(self.handle) + suspended
        return b"\x1b]2;%s\x1b\\%s%s%s" % (self.title.encode(), modes, cells, rest)

    @property
    def kitty_keyboard(self) -> int:
        """The flags of the kitty keyboard protocol that the program has set."""
        return self._number(Data.KITTY_KEYBOARD_FLAGS)

    @property
    def modify_other_keys(self) -> bool:
        """Whether xterm's modifyOtherKeys is at level 2. Only ghostty's formatter tells."""
        options = _options(VT, state=False)
        options.extras.keyboard = True
        return self._format(options, self._rows(0)[:1]).endswith(b"\x1b[>4;2m")

    @property
    def scrolling_rows(self) -> range:
        """The rows that scroll, which a program can make fewer. Only ghostty's formatter tells."""
        options, row = _options(VT, state=False), self._rows(0)[:1]
        text = self._format(options, row)
        options.extras.scrolling_region = True
        top, _, bottom = (
            self._format(options, row)[len(text) + 2 :].partition(b"r")[0].partition(b";")
        )
        is_set = bottom.isdigit()  # and not only the margins at the sides
        return range(int(top) - 1, int(bottom)) if is_set else range(self.size[0])

    def _number(self, key: int) -> int:
        """One of ghostty's `Data` that is a number of any width, on a little-endian machine."""
        value = c_uint64()
        self._library.ghostty_terminal_get(self.handle, key, byref(value))
        return value.value

    def _prepare(self) -> None:
        self._library = ghostty.load()
        self.handle = c_void_p()
        self._scrollback = 0
        self._selection = ghostty.Selection(start=ghostty.GridRef(), end=ghostty.GridRef())
        self._plain = _options(PLAIN)
        self._answers: list[bytes] = []

    def _unfinished(self) -> bytes:
        """The start of the sequence that the output so far ends in, if any."""
        try:
            return ghostty.allocated("ghostty_terminal_continuation_alloc", self.handle)
        except ValueError:  # it is too long to have been kept
            self.feed(CANCEL + _IGNORED_STRING)
            return _IGNORED_STRING

    def _encode(self) -> bytes:
        """ghostty's snapshot, or nothing if it refuses to make one."""
        self._unfinished()
        try:
            return ghostty.allocated("ghostty_snapshot_encode_alloc", self.handle)
        except ValueError:
            return b""

    def _resize(self, size: tuple[int, int]) -> None:
        check(self._library.ghostty_terminal_resize(self.handle, size[1], size[0], *CELL_PIXELS))

    def _narrow_again(self, before: bytes, size: tuple[int, int]) -> None:
        """Redo a resize that cut a wide character in half, after which nothing can be saved.

        Rows are cut on the alternate screen, and on the primary one while wrapping is off. The
        first loses such characters beforehand. If that is not enough, the second is wrapped.
        """
        for must_wrap in (False, True):
            other = Emulator.load(before)
            erase = _CLEAR_HIDDEN_SCREEN
            if other.alternate:
                cut = raw.rows_with_right_half(other.handle, size[1])
                halves = b"".join(b"\x1b[%d;%dH\x1b[X" % (row + 1, size[1]) for row in cut)
                erase = b"\x1b7\x1b[?6l%s\x1b8" % halves
            other.feed(CANCEL + erase + other._unfinished())
            wraps = other.mode(WRAPPING)
            other._set(Option.MODE, byref(ghostty.Mode(WRAPPING, wraps or must_wrap)))
            other._resize(size)
            other._set(Option.MODE, byref(ghostty.Mode(WRAPPING, wraps)))
            if other._encode():
                self.handle, other.handle = other.handle, self.handle
                self._configure(self._on_answer)
                return

    def _limit_scrollback(self, size: tuple[int, int]) -> None:
        # At a limit in bytes ghostty reuses its pages. At one in lines it maps new ones, which
        # makes a flood seven times as costly. A limit of 0 would leave no scrollback at all.
        limit = self._scrollback * (size[1] + _ROW_CELLS) * _CELL_BYTES + 1
        self._set(Option.SCROLLBACK_MAX_BYTES, byref(c_size_t(limit)))

    def _set(self, option: int, value: object) -> None:
        check(self._library.ghostty_terminal_set(self.handle, option, value))

    def _configure(self, on_answer: "Callable[[bytes], object] | None") -> None:
        """Set what a saved state does not hold. Files, clipboard and title are off by default."""
        self._set(Option.KITTY_IMAGE_STORAGE_LIMIT, byref(c_uint64(0)))
        self._set(Option.APC_MAX_BYTES, byref(c_size_t(0)))
        self._set(Option.GLYPH_PROTOCOL, byref(c_bool(False)))
        self._on_answer = on_answer
        if on_answer is not None:
            answers = self._answers  # a callback that held `self` would keep it from being freed
            self._callbacks = {
                Option.WRITE_PTY: ghostty.WriteCallback(
                    lambda _, __, start, length: answers.append(ctypes.string_at(start, length))
                ),
                Option.SIZE: ghostty.QueryCallback(_report_size),
                Option.COLOR_SCHEME: ghostty.QueryCallback(_report_scheme),
                Option.DEVICE_ATTRIBUTES: ghostty.QueryCallback(_report_attributes),
            }
            for option, callback in self._callbacks.items():
                self._set(option, callback)

    def _deliver_answers(self) -> None:
        """Call `on_answer` from here, since ctypes would swallow its errors in a callback."""
        if self._answers and self._on_answer:
            answers = self._answers.copy()
            self._answers.clear()
            for answer in answers:
                self._on_answer(_DISOWNED.get(answer, answer))

    def _rows(self, scrollback: int) -> range:
        above = self.scrollback_rows
        return range(max(above - scrollback, 0), above + self._number(Data.ROWS))

    def _format(self, options: ghostty.FormatOptions, rows: range | None) -> bytes:
        if rows is not None:
            selection, last = self._selection, self._number(Data.COLUMNS) - 1
            for into, row, column in (selection.start, rows[0], 0), (selection.end, rows[-1], last):
                point = ghostty.Point(ghostty.POINT_FROM_TOP_OF_SCROLLBACK, column, row)
                check(self._library.ghostty_terminal_grid_ref(self.handle, point, byref(into)))
            options.selection = ctypes.addressof(selection)
        library, formatter = self._library, c_void_p()
        check(library.ghostty_formatter_terminal_new(None, byref(formatter), self.handle, options))
        try:
            return ghostty.allocated("ghostty_formatter_format_alloc", formatter)
        finally:
            library.ghostty_formatter_free(formatter)


def _options(format: int, *, state: bool = True) -> ghostty.FormatOptions:
    extras = ghostty.TerminalExtras(palette=format == HTML, screen=ghostty.ScreenExtras())
    if format == VT and state:
        extras.modes = extras.scrolling_region = extras.pwd = extras.keyboard = True
        extras.screen.wanted = (True,) * 6
    format = format if format in (VT, HTML) else PLAIN
    return ghostty.FormatOptions(format=format, trim=True, extras=extras)


def _report_size(terminal: int, _: int, address: int) -> bool:
    report = ghostty.SizeReport.from_address(address)
    for key, field in (
        (Data.ROWS, ghostty.SizeReport.rows),
        (Data.COLUMNS, ghostty.SizeReport.columns),
    ):
        ghostty.load().ghostty_terminal_get(c_void_p(terminal), key, byref(report, field.offset))
    report.cell_width, report.cell_height = CELL_PIXELS
    return True


def _report_scheme(terminal: int, _: int, address: int) -> bool:
    ctypes.c_int.from_address(address).value = ghostty.DARK_SCHEME
    return True


def _report_attributes(terminal: int, _: int, address: int) -> bool:
    """Answer as zmx does: a VT220 with colour, and firmware 10."""
    report = ghostty.DeviceAttributes.from_address(address)
    report.level, report.features[0], report.feature_count = 62, 22, 1  # VT220; colour
    report.device, report.firmware, report.cartridge, report.unit = 1, 10, 0, 0
    return True
