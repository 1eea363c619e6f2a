"""Every error, each with the built-in that a caller would catch and the command's exit code."""

TYPE_CHECKING = False  # importing `typing` for this would slow the launcher down
if TYPE_CHECKING:
    import zmxsession


class ZmxError(Exception):
    """The base of all zmxsession errors.

    Attributes:
        exit_code: The code with which the `zmxsession` command exits on this error.
        job: The shell job that a `WaitTimeout` or an `OutputLost` is about, or None.
    """

    exit_code = 1
    job: "zmxsession.Job | None" = None


class InvalidArgument(ZmxError, ValueError):
    """A name, label, key, size or setting cannot be used. Nothing was done."""

    exit_code = 2


class ZmxUnavailable(ZmxError, OSError):
    """zmx is missing or too old, its directory cannot be used, or the system is running short."""

    exit_code = 100


class UnsupportedDaemon(ZmxError, RuntimeError):
    """The daemon, or a stored file, is of a version that is too old or unknown."""

    exit_code = 101


class SessionNotFound(ZmxError, LookupError):
    """No session has this name."""

    exit_code = 102


class SessionExists(ZmxError, FileExistsError):
    """A live session already has this name."""

    exit_code = 103


class NotOwner(ZmxError, PermissionError):
    """The session belongs to another owner or another user."""

    exit_code = 104


class SessionUnreachable(ZmxError, ConnectionError):
    """The daemon did not answer, or the handle is closed. The session may be alive."""

    exit_code = 105


class SessionExited(ZmxError, EOFError):
    """The program has ended, or its daemon was killed."""

    exit_code = 106


class LaunchFailed(ZmxError, OSError):
    """The program could not be started. No session is left."""

    exit_code = 107


class WaitTimeout(ZmxError, TimeoutError):
    """What was awaited did not happen in time. The program runs on."""

    exit_code = 108


class InputRefused(ZmxError, ValueError):
    """None of the input was written."""

    exit_code = 109


class DeliveryUnknown(ZmxError, OSError):
    """Part of the input may have arrived. It is never sent again by itself.

    Attributes:
        acknowledged: How many of its first bytes the daemon is known to have taken.
    """

    exit_code = 110

    def __init__(self, message: str, acknowledged: int = 0) -> None:
        super().__init__(message)
        self.acknowledged = acknowledged


class OutputLost(ZmxError, RuntimeError):
    """A result would be incomplete: the output is too long, or was not kept.

    Attributes:
        position: From `Session.transcript`, where the output that was kept goes on. Otherwise None.
    """

    exit_code = 111

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position
