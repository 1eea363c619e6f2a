"""What a terminal reports when the mouse does something, from ghostty's encoder."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p

from . import ghostty
from .emulator import CELL_PIXELS, Emulator
from .ghostty import check

Place = tuple[int, int]

PRESS, RELEASE, MOTION = range(3)
BUTTONS = {"left": 1, "middle": 3, "right": 2}
WHEEL_UP, WHEEL_DOWN = 4, 5

_SGR_MODE, _SGR_PIXELS_MODE = 1006, 1016


class Pointer:
    """`pixels` is the width and height of the window, which a person's terminal may have set."""

    def __init__(self, emulator: Emulator, pixels: tuple[int, ...] | None = None) -> None:
        self._emulator, self.size = emulator, emulator.size
        cell = (pixels[0] // self.size[1], pixels[1] // self.size[0]) if pixels else (0, 0)
        self._cell = cell if all(cell) else CELL_PIXELS

    def report(self, action: int, button: int, place: Place) -> bytes:
        """The report for the middle of a cell; empty if the program has not asked for it."""
        library, encoder, event = ghostty.load(), c_void_p(), c_void_p()
        (rows, columns), (width, height) = self.size, self._cell
        area = ghostty.MouseArea(pixels=(columns * width, rows * height), cell=self._cell)
        position = ghostty.MousePosition((place[1] + 0.5) * width, (place[0] + 0.5) * height)
        data, length = ctypes.create_string_buffer(64), c_size_t()
        try:
            check(library.ghostty_mouse_encoder_new(None, byref(encoder)))
            check(library.ghostty_mouse_event_new(None, byref(event)))
            library.ghostty_mouse_encoder_setopt_from_terminal(encoder, self._emulator.handle)
            library.ghostty_mouse_encoder_setopt(encoder, ghostty.MOUSE_AREA, byref(area))
            if self._emulator.mode(_SGR_MODE) and not self._emulator.mode(_SGR_PIXELS_MODE):
                # Programs ask for an older format first and this one last, but a history gives
                # the modes in the order of their numbers.
                sgr = c_int(ghostty.SGR_FORMAT)
                library.ghostty_mouse_encoder_setopt(encoder, ghostty.MOUSE_FORMAT, byref(sgr))
            library.ghostty_mouse_event_set_action(event, action)
            library.ghostty_mouse_event_set_button(event, button)
            library.ghostty_mouse_event_set_position(event, position)
            room = c_size_t(len(data))
            check(library.ghostty_mouse_encoder_encode(encoder, event, data, room, byref(length)))
        finally:
            library.ghostty_mouse_event_free(event)
            library.ghostty_mouse_encoder_free(encoder)
        return data.raw[: length.value]
