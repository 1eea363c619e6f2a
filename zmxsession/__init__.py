"""Drive programs in persistent zmx terminal sessions, which a person can join at any time."""

TYPE_CHECKING = False  # importing `typing` for this would slow the launcher down
if TYPE_CHECKING:
    from . import botmux
    from ._asciicast import write_asciicast
    from ._daemon.program import Startup
    from ._dialogue.job import Job
    from ._dialogue.result import Result
    from ._errors import (
        DeliveryUnknown,
        InputRefused,
        InvalidArgument,
        LaunchFailed,
        NotOwner,
        OutputLost,
        SessionExists,
        SessionExited,
        SessionNotFound,
        SessionUnreachable,
        UnsupportedDaemon,
        WaitTimeout,
        ZmxError,
        ZmxUnavailable,
    )
    from ._events import Event, Exited, Gap, Osc, Output, Resized, ScreenAppended, ScreenReset
    from ._follow import Events
    from ._listing import Probe, SessionInfo, State
    from ._screen.cells import Cell
    from ._screen.screen import Screen
    from ._session import Session
    from ._spawn import spawn
    from ._values import ExitStatus, Match
    from ._wait_any import wait_any
    from ._zmx import Zmx

__version__ = "0.2.0"

__all__ = [
    "Session", "Job", "Zmx", "Startup", "spawn", "wait_any", "botmux", "write_asciicast",
    "Cell", "ExitStatus", "Match", "Probe", "Result", "Screen", "SessionInfo", "State",
    "Events", "Event", "Exited", "Gap", "Osc", "Output", "ScreenAppended", "ScreenReset",
    "Resized",
    "ZmxError", "DeliveryUnknown", "InputRefused", "InvalidArgument", "LaunchFailed", "NotOwner",
    "OutputLost", "SessionExists", "SessionExited", "SessionNotFound", "SessionUnreachable",
    "UnsupportedDaemon", "WaitTimeout", "ZmxUnavailable",
]  # fmt: skip

_HOMES = {
    "write_asciicast": "_asciicast", "wait_any": "_wait_any",
    "Session": "_session", "Zmx": "_zmx", "Startup": "_daemon.program", "spawn": "_spawn",
    "Events": "_follow", "Screen": "_screen.screen", "Cell": "_screen.cells",
    "Job": "_dialogue.job", "Result": "_dialogue.result",
    "Probe": "_listing", "SessionInfo": "_listing", "State": "_listing",
}  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import on first use: every launcher and every pytest run loads this file."""
        from importlib import import_module

        if name == "botmux":
            return import_module(".botmux", __name__)
        if name in __all__:
            for home in [_HOMES[name]] if name in _HOMES else ["_errors", "_values", "_events"]:
                if value := getattr(import_module("." + home, __name__), name, None):
                    return globals().setdefault(name, value)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
