"""Debug logs of what was decided and why. They hold no input, output or environment value."""

import sys

TYPE_CHECKING = False  # importing `typing` for this would slow the launcher down
if TYPE_CHECKING:
    import logging

_DEBUG = 10


class Logger:
    """A `logging` logger that does not import `logging`, which would slow every command down.

    A program that has not imported it has no handler that could take a message.

    A message that nobody wants takes no lock. `getLogger` and `debug` take one that all of
    `logging` shares, which a Ctrl-C can leave held, so that the reader's thread would hang on it.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._logger = self._find()

    def debug(self, message: str, *arguments: object) -> None:
        found = self._logger = self._logger or self._find()
        if found and found.getEffectiveLevel() <= _DEBUG:
            found.debug(message, *arguments, stacklevel=2)

    def _find(self) -> "logging.Logger | None":
        get_logger = getattr(sys.modules.get("logging"), "getLogger", None)
        return get_logger(self._name) if get_logger else None


logger = Logger
