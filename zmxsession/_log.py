"""Debug logs of what was decided and why. They hold no input, output or environment value."""

import sys


class Logger:
    """A `logging` logger that does not import `logging`, which would slow every command down.

    A program that has not imported it has no handler that could take a message.
    """

    def __init__(self, name: str) -> None:
        self._name = name

    def debug(self, message: str, *arguments: object) -> None:
        if get_logger := getattr(sys.modules.get("logging"), "getLogger", None):
            get_logger(self._name).debug(message, *arguments, stacklevel=2)


logger = Logger
