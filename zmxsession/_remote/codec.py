"""Values as the plain data that execnet carries.

Unpacking builds only the types listed here, and calls nothing that the data names.
"""

import builtins
import functools
import json
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

import zmxsession

from .._dialogue.result import Result
from .._errors import InvalidArgument, ZmxError
from .._listing import State
from .._screen.screen import Screen
from .._screen.serialization import from_plain, to_plain

_PUBLIC = {
    name: each
    for name in zmxsession.__all__
    if name[0].isupper() and isinstance(each := getattr(zmxsession, name), type)
}
_VALUES = {name: kind for name, kind in _PUBLIC.items() if attrs.has(kind) and kind is not Screen}
_ERRORS: dict[str, type[Exception]] = {
    name: kind
    for name, kind in (vars(builtins) | _PUBLIC).items()
    if isinstance(kind, type)
    and issubclass(kind, (ZmxError, OSError, TypeError, ValueError, LookupError, AttributeError))
    and not issubclass(kind, UnicodeError)  # which is made of more than a message
}
_MOST_CELLS = 1 << 24
_ERROR_FIELDS = ("acknowledged", "errno", "job", "position")


def pack(value: Any, special: Callable[[Any], Any] = lambda _: None) -> Any:
    """A scalar, or a tuple of a tag and its parts. `special(value)` packs what is not a value."""

    def each(values: Any) -> list[Any]:
        return [pack(part, special) for part in values]

    if value is None or type(value) in (bool, bytes):
        return value
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int):
        return int(value) if value >= 0 else ("int", str(int(value)))
    if isinstance(value, str):  # execnet refuses surrogates, which stand for bytes in file names
        return ("str", value.encode(errors="surrogatepass"))
    if packed := special(value):
        return packed
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return pack(os.fspath(value))
    if isinstance(value, State):
        return ("state", value.value)
    if isinstance(value, re.Pattern):
        return ("pattern", *each((value.pattern, value.flags)))
    if isinstance(value, Screen):  # JSON, since execnet takes long over thousands of cells
        return ("screen", json.dumps(to_plain(value), default=list).encode())
    if isinstance(value, Mapping):
        return ("dict", *each(value.items()))
    if isinstance(value, Sequence):
        return ("tuple" if isinstance(value, tuple) else "list", *each(value))
    if isinstance(value, type) and value in _PUBLIC.values():
        return ("class", value.__name__)
    if isinstance(value, BaseException):
        name = next((k.__name__ for k in type(value).__mro__ if k in _ERRORS.values()), None)
        fields = {field: getattr(value, field) for field in _ERROR_FIELDS if hasattr(value, field)}
        return ("error", name or "ZmxError", *each((str(value) if name else repr(value), fields)))
    for kind in type(value).__mro__:
        if kind in _VALUES.values():
            return ("value", kind.__name__, *each(getattr(value, f.name) for f in _fields(kind)))
    raise InvalidArgument(f"a {type(value).__name__} cannot be sent to another host")


def unpack(data: Any, special: Mapping[str, Callable[..., Any]]) -> Any:
    """The reverse of `pack`. `special` has a function for each tag that `pack` was given.

    It needs one for "pattern" too, which only the far side has.
    """

    def each(parts: Any) -> list[Any]:
        return [unpack(part, special) for part in parts]

    match data:
        case None | bool() | int() | float() | bytes():
            return data
        case ("str", bytes(text)):
            return text.decode(errors="surrogatepass")
        case (str(tag), *parts) if tag in special:
            return special[tag](*parts)
        case ("int", str(digits)):
            return int(digits)
        case ("tuple", *parts):
            return tuple(each(parts))
        case ("list", *parts):
            return each(parts)
        case ("dict", *parts):
            return dict(each(parts))
        case ("state", str(name)):
            return State(name)
        case ("screen", bytes(cells)):
            return from_plain(json.loads(cells))
        case ("class", str(name)):
            return _VALUES.get(name, object)
        case ("value", str(name), *parts):
            return _build(_VALUES[name], each(parts))
        case ("error", str(name), *parts):
            message, fields = each(parts)
            error = _ERRORS[name](message)
            for field in fields.keys() & _ERROR_FIELDS:
                setattr(error, field, fields[field])
            return error
    raise ValueError("not a packed value")


def checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"))


def _build(kind: type, values: Sequence[object]) -> Any:
    built = kind(**{field.alias: each for field, each in zip(_fields(kind), values, strict=True)})
    sizes = [size for size, _ in built._printed] if isinstance(built, Result) else []
    if any(rows * columns > _MOST_CELLS for rows, columns in sizes):
        raise ValueError("no terminal is so large")  # and `text` would make one of this size
    return built


@functools.cache
def _fields(kind: type) -> list[Any]:
    return [field for field in attrs.fields(kind) if field.init]
