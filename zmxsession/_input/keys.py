"""Key names, as tmux spells them, and pasted text."""

import re

from .._errors import InvalidArgument

PASTE_START = b"\x1b[200~"
PASTE_END = b"\x1b[201~"
DOUBLE_PRESS = 0.55  # seconds; some tools quit on two Ctrl-Cs closer than this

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


def encode(key: str, application_cursor: bool = False) -> bytes:
    """The bytes that a terminal sends for `key`, in or out of application cursor mode."""
    base, modifiers = ("C-" + key[1] if len(key) == 2 and key[0] == "^" else key), 0
    while len(base) > 2 and base[1] == "-" and base[0].lower() in _MODIFIERS:
        modifiers |= _MODIFIERS[base[0].lower()]
        base = base[2:]
    name = _ALIASES.get(base.lower(), base.lower())
    suffix = f";{modifiers + 1}" if modifiers else ""
    if final := _CURSOR.get(name) or _FUNCTION.get(name):
        plain = "O" if application_cursor or name in _FUNCTION else "["
        return (f"\x1b[1{suffix}{final}" if modifiers else f"\x1b{plain}{final}").encode()
    if name in _NUMBERED:
        return f"\x1b[{_NUMBERED[name]}{suffix}~".encode()
    if (name, modifiers) in (("btab", 0), ("tab", _SHIFT)):
        return b"\x1b[Z"
    if len(base) == 1 or name in _CHARACTERS:
        return _character(_CHARACTERS.get(name, base), modifiers).encode()
    # The name is left out: it may be a secret that was meant for send().
    raise InvalidArgument(
        "unknown key name: use one character, or a name such as Enter, Escape, Tab, BSpace, Up, "
        "PageDown or F5, with any of C-, M- and S- before it; send() types text"
    )


def _character(character: str, modifiers: int) -> str:
    meta = "\x1b" if modifiers & _META else ""
    others = modifiers & ~_META
    if not others:
        return meta + character
    if others == _CONTROL and character.lower() in _CONTROLS:
        return meta + _CONTROLS[character.lower()]
    if others == _SHIFT and character.isalpha():
        return meta + character.upper()
    return f"\x1b[{ord(character)};{modifiers + 1}u"


def as_text(text: str) -> str:
    """`text` with `\\n` line ends, and a visible stand-in for each control that is a key."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda found: _picture(ord(found[0])), text)


def _picture(control: int) -> str:
    return chr(0x2400 + control) if control < 0x20 else "\u2421" if control == 0x7F else "\ufffd"
