"""The C interface of libghostty-vt, the terminal engine that zmx embeds.

pyghostty ships the library. Importing that package takes twenty times the time and ten times the
memory of loading the library through ctypes, and every session's recorder would pay for it. So
the package is only located. The numbers and layouts here are those of the pinned version.
"""

import ctypes
import os
import sys
from ctypes import (
    Structure,
    byref,
    c_bool,
    c_int,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)

_path: str | None = None
_library: ctypes.PyDLL | None = None


def library_path() -> str:
    """The library's file, inside the installed pyghostty. It is looked for only once."""
    global _path  # noqa: PLW0603
    if _path is None:
        from importlib.util import find_spec

        package = find_spec("pyghostty")
        if package is None or package.origin is None:
            raise ModuleNotFoundError("No module named 'pyghostty'", name="pyghostty")
        name = "libghostty-vt.dylib" if sys.platform == "darwin" else "libghostty-vt.so"
        _path = os.path.join(os.path.dirname(package.origin), "_lib", name)
    return _path


def load(path: str | None = None) -> ctypes.PyDLL:
    """The library. The first call loads it, from `path` or else from `library_path()`.

    Calls keep the interpreter's lock: most take a microsecond, and winning the lock back from a
    busy thread takes thousands. No argument types are declared, so pass every pointer and size
    as a ctypes value.
    """
    global _library  # noqa: PLW0603
    if _library is None:
        _library = ctypes.PyDLL(path or library_path())
    return _library


def check(result: int) -> None:
    """Raise unless a call's result says that it succeeded."""
    if result == -1:
        raise MemoryError("the terminal emulator ran out of memory")
    if result:
        raise ValueError(f"the terminal emulator refused a call, with code {result}")


def allocated(function: str, source: c_void_p) -> bytes:
    """Call a function that allocates its result, and return a copy of that."""
    library, start, length = load(), c_void_p(), c_size_t()
    try:
        check(getattr(library, function)(source, None, byref(start), byref(length)))
        return ctypes.string_at(start, length.value)
    finally:
        library.ghostty_free(None, start, length)


class Option:
    """What `ghostty_terminal_set` sets."""

    WRITE_PTY = 1
    SIZE = 6
    COLOR_SCHEME = 7
    DEVICE_ATTRIBUTES = 8
    FOREGROUND = 11
    BACKGROUND = 12
    KITTY_IMAGE_STORAGE_LIMIT = 15
    APC_MAX_BYTES = 19
    GLYPH_PROTOCOL = 24
    SCROLLBACK_MAX_BYTES = 27
    CONTINUATION_MAX_BYTES = 31
    MODE = 34


class Data:
    """What `ghostty_terminal_get` gets."""

    COLUMNS = 1
    ROWS = 2
    CURSOR_COLUMN = 3
    CURSOR_ROW = 4
    WRAP_PENDING = 5
    ALTERNATE = 6
    CURSOR_VISIBLE = 7
    KITTY_KEYBOARD_FLAGS = 8
    TITLE = 12
    SCROLLBACK_ROWS = 15
    MODE = 37
    BETWEEN_SEQUENCES = 38
    CURSOR_AT_PROMPT = 39


DECODER_MAX_CONTINUATION_BYTES, DECODER_RETAIN_CONTINUATION = range(2)
POINT_ON_SCREEN, POINT_FROM_TOP_OF_SCROLLBACK = 0, 2
DARK_SCHEME = 1

Rgb = c_uint8 * 3
WriteCallback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_size_t)
QueryCallback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_void_p)


class Span(Structure):
    """Borrowed bytes or cells."""

    _fields_ = [("start", c_void_p), ("length", c_size_t)]


class Mode(Structure):
    _fields_ = [("number", c_uint16), ("value", c_bool)]


class SizeReport(Structure):
    _fields_ = [
        ("rows", c_uint16),
        ("columns", c_uint16),
        ("cell_width", c_uint32),
        ("cell_height", c_uint32),
    ]


class DeviceAttributes(Structure):
    _fields_ = [
        ("level", c_uint16),
        ("features", c_uint16 * 64),
        ("feature_count", c_size_t),
        ("device", c_uint16),
        ("firmware", c_uint16),
        ("cartridge", c_uint16),
        ("_", c_uint16),
        ("unit", c_uint32),
    ]


class Point(Structure):
    """In C the coordinates are a union of 16 bytes, which ctypes cannot pass by value."""

    _fields_ = [("origin", c_uint64), ("column", c_uint32), ("row", c_uint32), ("_", c_uint64)]


class Sized(Structure):
    """A structure whose first field is its own size."""

    def __init__(self, **fields: object) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class GridRef(Sized):
    _fields_ = [("size", c_size_t), ("page", c_void_p), ("column", c_uint16), ("row", c_uint16)]


class Selection(Sized):
    _fields_ = [("size", c_size_t), ("start", GridRef), ("end", GridRef), ("rectangle", c_bool)]


class ScreenExtras(Sized):
    """Whether to restore the cursor, style, link, protection, kitty keyboard and charsets."""

    _fields_ = [("size", c_size_t), ("wanted", c_bool * 6)]


class TerminalExtras(Sized):
    _fields_ = [
        ("size", c_size_t),
        ("palette", c_bool),
        ("modes", c_bool),
        ("scrolling_region", c_bool),
        ("tabstops", c_bool),
        ("pwd", c_bool),
        ("keyboard", c_bool),
        ("screen", ScreenExtras),
    ]


class FormatOptions(Sized):
    _fields_ = [
        ("size", c_size_t),
        ("format", c_int),
        ("unwrap", c_bool),
        ("trim", c_bool),
        ("extras", TerminalExtras),
        ("selection", c_void_p),
    ]


class Render:
    """What is read from a render state, which is a copy of the screen, and from its rows."""

    ROWS = 4
    COLORS = 19
    ROW_FLAGS = 2
    ROW_CELLS = 3
    ROW_RAW_CELLS = 5
    CELL_STYLE = 2
    CELL_CODE_POINT_COUNT = 3
    CELL_CODE_POINTS = 4


ROW_WRAPS, ROW_HAS_LINK = 1, 5  # what `ghostty_row_get` gets


class Colors(Sized):
    _fields_ = [
        ("size", c_size_t),
        ("background", Rgb),
        ("foreground", Rgb),
        ("cursor", Rgb),
        ("has_cursor", c_bool),
        ("palette", c_uint8 * (256 * 3)),
    ]


class StyleColor(Structure):
    """`kind` is 0 for none, 1 for a palette number and 2 for red, green and blue bytes."""

    _fields_ = [("kind", c_int), ("value", c_uint64)]


class Style(Sized):
    _fields_ = [
        ("size", c_size_t),
        ("fg", StyleColor),
        ("bg", StyleColor),
        ("underline_color", StyleColor),
        ("bold", c_bool),
        ("italic", c_bool),
        ("dim", c_bool),
        ("blink", c_bool),
        ("inverse", c_bool),
        ("hidden", c_bool),
        ("strike", c_bool),
        ("overline", c_bool),
        ("underline", c_int),
    ]


MOUSE_FORMAT, MOUSE_AREA = 1, 2  # what `ghostty_mouse_encoder_setopt` sets
SGR_FORMAT = 2


class MouseArea(Sized):
    _fields_ = [
        ("size", c_size_t),
        ("pixels", c_uint32 * 2),
        ("cell", c_uint32 * 2),
        ("padding", c_uint32 * 4),
    ]


class MousePosition(Structure):
    _fields_ = [("x", ctypes.c_float), ("y", ctypes.c_float)]
