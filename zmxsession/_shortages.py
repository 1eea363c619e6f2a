"""Running out of descriptors, memory or processes, which can strike in any system call."""

import errno
import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

from ._errors import ZmxError, ZmxUnavailable

_Class = TypeVar("_Class", bound=type)

_REMEDIES = {
    errno.EMFILE: "close some files or handles, or raise `ulimit -n`",
    errno.ENFILE: "close some programs",
    errno.ENOMEM: "free some memory",
    errno.EAGAIN: "end some processes, or raise `ulimit -u`",
    errno.ENOSPC: "free some space in the socket directory",
    errno.EDQUOT: "free some space in the socket directory",
}


def explains_shortages(cls: _Class) -> _Class:
    """Make every public member of a class raise ZmxUnavailable, with the cause, in a shortage."""
    for name, member in list(vars(cls).items()):
        if name.startswith("_"):
            continue
        if isinstance(member, types.FunctionType):
            setattr(cls, name, _explaining(member))
        elif isinstance(member, classmethod):
            setattr(cls, name, classmethod(_explaining(member.__func__)))
        elif isinstance(member, property) and member.fget:
            setter = member.fset and _explaining(member.fset)
            setattr(cls, name, property(_explaining(member.fget), setter))
    return cls


def _explaining(call: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(call)
    def explaining(*arguments: Any, **options: Any) -> Any:
        try:
            return call(*arguments, **options)
        except OSError as error:
            if isinstance(error, ZmxError) or error.errno not in _REMEDIES:
                raise
            remedy = _REMEDIES[error.errno]
            raise ZmxUnavailable(f"the system refused ({error.strerror}): {remedy}") from error

    return explaining
