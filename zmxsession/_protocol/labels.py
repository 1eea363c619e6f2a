"""Session labels: `k=v k=v` on the wire, which the daemon does not check."""

from collections.abc import Mapping

from .._errors import InvalidArgument

_OURS = "zmxsession."
OWNER = _OURS + "owner"
PID = _OURS + "pid"

_RESERVED = ("name", "start_dir", "cwd", "cmd")
_ALLOWED = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-")
_LONGEST_OWNER = 256
_LIMIT = 16_384


def check(labels: Mapping[str, str]) -> None:
    """Refuse a user's label that would corrupt `zmx list`, or pass for one of ours."""
    for key, value in labels.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise InvalidArgument(f"label {key!r}: keys and values must be strings")
        if key in _RESERVED or key.startswith(_OURS):
            raise InvalidArgument(f"the label {key!r} is reserved: choose another key")
        if not key or not _ALLOWED.issuperset(key + value):
            raise InvalidArgument(f"label {key!r}: zmx allows only A-Z a-z 0-9 . _ and -")
    if len(encode(labels)) > _LIMIT:
        raise InvalidArgument(f"labels are limited to {_LIMIT} bytes in one call")


def check_owner(owner: str | None) -> None:
    if owner is not None and not (0 < len(owner) <= _LONGEST_OWNER and _ALLOWED.issuperset(owner)):
        raise InvalidArgument(
            f"owner {owner!r}: use 1 to {_LONGEST_OWNER} of A-Z a-z 0-9 . _ and -"
        )


def encode(labels: Mapping[str, str]) -> bytes:
    return " ".join(f"{key}={value}" for key, value in labels.items()).encode()


def decode(payload: bytes) -> dict[str, str]:
    pairs = (word.partition("=") for word in payload.decode(errors="replace").split())
    return {key: value for key, _, value in pairs}


def public(labels: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in labels.items() if not key.startswith(_OURS)}


def program_pid(labels: Mapping[str, str], root: int) -> int:
    """The launcher's child, or in a session that plain zmx made, the terminal's root."""
    pid = labels.get(PID, "")
    return int(pid) if pid.isdecimal() and int(pid) > 1 else root
