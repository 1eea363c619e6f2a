"""Keeps calls of `run` and `ask` apart, in all processes: one's echo would spoil the other."""

import contextlib
from io import FileIO

from .._deadline import Deadline
from .._errors import WaitTimeout
from .._host.store import Store, lock, unlock
from .._output.reader import Reader


class DialogueLock:
    """To hold it: `with dialogue.file() as file, dialogue.hold(file, deadline)`.

    As with the sender's, the file has a `with` of its own so that Ctrl-C cannot leave it locked.
    """

    def __init__(self, reader: Reader, store: Store) -> None:
        self._reader, self._store = reader, store

    def file(self) -> FileIO:
        self._reader.check()
        return self._store.open(f"dialogue-{self._reader.root}")

    def hold(self, file: FileIO, deadline: Deadline) -> contextlib.ExitStack:
        if not lock(file, deadline, check=self._reader.check):
            raise WaitTimeout(f"another run() or ask() went on for all of {deadline}: try again")
        held = contextlib.ExitStack()
        held.callback(unlock, file)
        return held
