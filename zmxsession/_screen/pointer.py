"""What a terminal reports when the mouse does something, from ghostty's encoder."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_void_p

from . import ghostty
from .emulator import CELL_PIXELS, Emulator
from .ghostty import check

PRESS, RELEASE, MOTION = range(3)
LEFT, RIGHT, MIDDLE, WHEEL_UP, WHEEL_DOWN = range(1, 6)

_SGR_MODE, _SGR_PIXELS_MODE = 1006, 1016


def report(emulator: Emulator, action: int, button: int, place: tuple[int, int]) -> bytes:
    """The report for the middle of a cell; empty if the program has not asked for such reports."""
    library, encoder, event = ghostty.load(), c_void_p(), c_void_p()
    (rows, columns), (width, height) = emulator.size, CELL_PIXELS
    area = ghostty.MouseArea(pixels=(columns * width, rows * height), cell=CELL_PIXELS)
    position = ghostty.MousePosition((place[1] + 0.5) * width, (place[0] + 0.5) * height)
    data, length = ctypes.create_string_buffer(64), c_size_t()
    try:
        check(library.ghostty_mouse_encoder_new(None, byref(encoder)))
        check(library.ghostty_mouse_event_new(None, byref(event)))
        library.ghostty_mouse_encoder_setopt_from_terminal(encoder, emulator.handle)
        library.ghostty_mouse_encoder_setopt(encoder, ghostty.MOUSE_AREA, byref(area))
        if emulator.mode(_SGR_MODE) and not emulator.mode(_SGR_PIXELS_MODE):
            # Programs ask for an older format first and this one last, but a history gives the
            # modes in the order of their numbers.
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
