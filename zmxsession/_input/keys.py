"""Key names, as tmux spells them, and pasted text, encoded as the program has asked."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._errors import InvalidArgument

if TYPE_CHECKING:
    from .._screen.emulator import Emulator

ESCAPE = b"\x1b"
PASTE_START = b"\x1b[200~"
PASTE_END = b"\x1b[201~"
DOUBLE_PRESS = 0.55  # seconds; some tools quit on two Ctrl-Cs closer than this
CTRL_C = (b"\x03", b"\x1b[99;5u")  # in the classic encoding and in kitty's
CURSOR_KEYS, BRACKETED_PASTE = 1, 2004  # modes

# Flags of the kitty keyboard protocol. Releases are never sent: if the press ended the program,
# the release would be typed into whatever comes next.
_DISAMBIGUATE, _SHIFTED_KEY, _ALL_KEYS, _WITH_TEXT = 1, 4, 8, 16
_SHIFT, _META, _CONTROL = 1, 2, 4
_MODIFIERS = {"s": _SHIFT, "m": _META, "c": _CONTROL}
_CHARACTERS = {"enter": "\r", "tab": "\t", "escape": "\x1b", "space": " ", "bspace": "\x7f"}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {
    "ic": 2, "dc": 3, "ppage": 5, "npage": 6,
    "f5": 15, "f6": 17, "f7": 18, "f8": 19, "f9": 20, "f10": 21, "f11": 23, "f12": 24,
}  # fmt: skip
_ALIASES = {
    "insert": "ic", "delete": "dc", "backspace": "bspace", "esc": "escape",
    "pageup": "ppage", "pgup": "ppage", "pagedown": "npage", "pgdn": "npage",
}  # fmt: skip
_CONTROLS = {" ": "\0", "?": "\x7f", "/": "\x1f", "-": "\x1f"} | {
    key: chr(ord(key) & 0x1F) for key in "@abcdefghijklmnopqrstuvwxyz[\\]^_"
}
_CONTROLS |= zip("2345678", "\0\x1b\x1c\x1d\x1e\x1f\x7f", strict=True)  # as in xterm


def pressed(names: Iterable[str], emulator: Emulator) -> list[bytes]:
    """The bytes of each key, in the emulator's present modes."""
    modes = emulator.mode(CURSOR_KEYS), emulator.kitty_keyboard, emulator.modify_other_keys
    return [encode(name, *modes) for name in names]


def encode(
    key: str, application_cursor: bool = False, kitty: int = 0, modify_other_keys: bool = False
) -> bytes:
    """The bytes that a terminal sends for `key`. `kitty` holds that protocol's flags."""
    if not isinstance(key, str):
        raise InvalidArgument('each key is a name of its own, as in press("Up", "Enter")')
    kitty = kitty if kitty & (_DISAMBIGUATE | _ALL_KEYS) else 0
    base, modifiers = ("C-" + key[1] if len(key) == 2 and key[0] == "^" else key), 0
    while len(base) > 2 and base[1] == "-" and base[0].lower() in _MODIFIERS:
        modifiers |= _MODIFIERS[base[0].lower()]
        base = base[2:]
    name = _ALIASES.get(base.lower(), base.lower())
    if name == "btab":
        name, modifiers = "tab", modifiers | _SHIFT
    suffix = f";{modifiers + 1}" if modifiers else ""
    if kitty and name == "f3":  # its classic code is also a report of the cursor's position
        return f"\x1b[13{suffix}~".encode()
    if final := _CURSOR.get(name) or _FUNCTION.get(name):
        plain = "O" if not kitty and (application_cursor or name in _FUNCTION) else "["
        return (f"\x1b[1{suffix}{final}" if modifiers else f"\x1b{plain}{final}").encode()
    if name in _NUMBERED:
        return f"\x1b[{_NUMBERED[name]}{suffix}~".encode()
    if (name, modifiers) == ("tab", _SHIFT):
        return b"\x1b[9;2u" if kitty else b"\x1b[Z"
    if len(base) == 1 or name in _CHARACTERS:
        character = _CHARACTERS.get(name, base)
        if kitty and (name in _CHARACTERS or character.isprintable()):
            return _kitty_character(character, modifiers, kitty).encode()
        return _character(character, modifiers, modify_other_keys).encode()
    # The name is left out: it may be a secret that was meant for send().
    raise InvalidArgument(
        "unknown key name: use one character, or a name such as Enter, Escape, Tab, BSpace, Up, "
        "PageDown or F5, with any of C-, M- and S- before it; send() types text"
    )


def _character(character: str, modifiers: int, modify_other_keys: bool) -> str:
    others = modifiers & ~_META
    control = _CONTROLS.get(character.lower()) if others == _CONTROL else None
    capital = character.upper() if others == _SHIFT and character.isalpha() else None
    # As in ghostty, Ctrl-C and its like keep their classic codes, and so still raise signals.
    if modify_other_keys and modifiers and not control and not (capital and others == modifiers):
        return f"\x1b[27;{modifiers + 1};{ord((capital or character)[0])}~"
    if classic := (control or capital if others else character):
        return ("\x1b" if modifiers & _META else "") + classic
    return f"\x1b[{ord(character)};{modifiers + 1}u"


def _kitty_character(character: str, modifiers: int, flags: int) -> str:
    if character.isupper() and not modifiers & _CONTROL:  # "C-C" is Ctrl-C, as in tmux
        modifiers |= _SHIFT
    shifted = character.upper()[0] if modifiers & _SHIFT and character.isalpha() else ""
    text = shifted if modifiers == _SHIFT else "" if modifiers else character
    if text and text != "\x1b" and not flags & _ALL_KEYS:
        return text
    fields = [str(ord(character.lower()[0])), str(modifiers + 1) if modifiers else ""]
    if shifted and flags & _SHIFTED_KEY:
        fields[0] += f":{ord(shifted)}"
    if text and text.isprintable() and flags & _WITH_TEXT:
        fields.append(str(ord(text)))
    return f"\x1b[{';'.join(fields).rstrip(';')}u"


def as_text(text: str) -> str:
    """`text` with `\\n` line ends, and a visible stand-in for each control that is a key."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda found: _picture(ord(found[0])), text)


def _picture(control: int) -> str:
    return chr(0x2400 + control) if control < 0x20 else "\u2421" if control == 0x7F else "\ufffd"
