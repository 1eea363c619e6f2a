"""The adapter to pyghostty, the terminal engine that zmx embeds. Use it from one thread only."""

import functools
from typing import Any

from pyghostty import Terminal as Engine
from pyghostty import ffi, lib
from pyghostty._ffi import check
from pyghostty.core import init_sized

_SCROLLBACK = 10_000
_PLAIN, _VT, _HTML = range(3)  # zmx and ghostty number the formats alike


class Terminal:
    def __init__(self, rows: int, columns: int) -> None:
        self._engine = Engine(columns, rows, _SCROLLBACK)
        self._handle = self._engine._t[0]
        self._selection = init_sized("GhosttySelection")
        # Scrollback is also capped at 10,000 bytes until this is cleared.
        option = lib.GHOSTTY_TERMINAL_OPT_SCROLLBACK_MAX_BYTES
        check(lib.ghostty_terminal_set(self._handle, option, ffi.NULL), "clear the byte limit")

    def feed(self, data: bytes) -> None:
        self._engine.feed(data)

    def resize(self, rows: int, columns: int) -> None:
        self._engine.resize(columns, rows)

    def mode(self, number: int) -> bool:
        """Whether a DEC private mode is set."""
        mode = ffi.new("GhosttyTerminalModeConfig*", {"mode": number})
        check(lib.ghostty_terminal_get(self._handle, lib.GHOSTTY_TERMINAL_DATA_MODE, mode), "mode")
        return bool(mode.value)

    def history(self, format: int) -> bytes:
        return self._format(format, None)

    def capture(self, format: int, scrollback: int) -> bytes:
        """The screen, with up to so many rows from above it."""
        above = self._above()
        return self._format(format, self._rows(max(above - scrollback, 0), above + self._height()))

    def snapshot(self) -> bytes:
        """What restores the scrollback, the screen and the modes on a person's terminal."""
        if not (above := self._above()):
            return self.capture(_VT, 0)
        scrollback = self._format(_VT, self._rows(0, above), state=False)
        return scrollback + b"\x1b[0m" + b"\r\n" * self._height() + b"\x1b[H" + self.capture(_VT, 0)

    def _height(self) -> int:
        return int(self._engine.size[1])

    def _above(self) -> int:
        return int(self._engine.get("scrollback_rows", "size_t"))

    def _rows(self, start: int, end: int) -> Any:
        self._selection.start = self._engine.ref(0, start, "screen")[0]
        self._selection.end = self._engine.ref(self._engine.size[0] - 1, end - 1, "screen")[0]
        return self._selection

    def _format(self, format: int, selection: Any, *, state: bool = True) -> bytes:
        options = _options(format if format in (_VT, _HTML) else _PLAIN, state)
        options.selection = selection or ffi.NULL
        formatter = ffi.new("GhosttyFormatter*")
        text, length = ffi.new("uint8_t**"), ffi.new("size_t*")
        made = lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, self._handle, options[0])
        check(made, "make a formatter")
        try:
            check(
                lib.ghostty_formatter_format_alloc(formatter[0], ffi.NULL, text, length), "format"
            )
            return bytes(ffi.buffer(text[0], length[0])) if length[0] else b""
        finally:
            lib.ghostty_free(ffi.NULL, text[0], length[0])
            lib.ghostty_formatter_free(formatter[0])


@functools.cache
def _options(format: int, state: bool) -> Any:
    options = init_sized("GhosttyFormatterTerminalOptions")
    options.emit, options.trim = format, True
    extra = options.extra
    extra.palette = format == _HTML
    if format == _VT and state:
        extra.modes = extra.scrolling_region = extra.pwd = extra.keyboard = True
        for field in ("cursor", "style", "hyperlink", "protection", "kitty_keyboard", "charsets"):
            setattr(extra.screen, field, True)
    return options
