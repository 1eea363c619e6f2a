"""botmux's zmx backend, for a Python worker thread."""

from ._config import Bot, ConfigError, Refused, backend_for, check, load_bots
from ._identity import attach, close, restore, row, session_name
from ._worker import RunnerEvent, Update, Worker

__all__ = [
    "Worker", "RunnerEvent", "Update",
    "Bot", "load_bots", "backend_for", "check",
    "attach", "close", "restore", "row", "session_name",
    "ConfigError", "Refused",
]  # fmt: skip
