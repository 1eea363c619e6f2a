"""The parts of one handle, and which of the others each is given.

Only the reader is made at once. The rest are made, and imported, on first use: one call of the
command needs few of them, and spends most of its time importing.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from ._daemon.connection import Connection
from ._host.device import Device
from ._host.record import Record
from ._host.store import Store
from ._output.reader import Reader
from ._output.rescue import Rescue
from ._output.tape import Tape
from ._values import Size

if TYPE_CHECKING:
    from ._dialogue.ask import Asker
    from ._dialogue.exclusion import DialogueLock
    from ._dialogue.front import Front
    from ._dialogue.idle import Idler
    from ._dialogue.shell import Shell
    from ._dialogue.shell_state import ShellMarks
    from ._dialogue.submit import Submitter
    from ._input.mouse import Mouse
    from ._input.queries import Answerer
    from ._input.sender import Sender
    from ._output.stream import Stream
    from ._screen.mirror import Mirror
    from ._screen.poller import Poller
    from ._screen.waits import ScreenWaits

_Part = TypeVar("_Part")


def _part(make: Callable[[Any], _Part]) -> functools.cached_property[_Part]:
    """A cached property of which threads that race all get the same value."""

    def first(self: Any) -> Any:
        return vars(self).setdefault(make.__name__, make(self))

    return functools.cached_property(first)


class Wiring:
    """`created_at` is the terminal's first size, if this handle started the program."""

    def __init__(
        self, store: Store, source: Connection | Record, pid: int, created_at: Size | None
    ) -> None:
        self._store, self._pid, self._created_at = store, pid, created_at
        self._reader = Reader(store, source)
        self._tape = Tape(self._reader, store, created=created_at is not None)
        self._device = Device(self._reader.root, self._reader.proof)
        self._since: int | None = None  # the offset that reading starts from, if one was chosen
        if isinstance(source, Connection) and self._tape.generation() is None:
            self._reader.on_output = self._answerer.note  # there is no recorder to answer
        self._reader.rescue = Rescue(self._reader, self._tape, store)
        self._reader.start()
        weakref.finalize(self, self._reader.stop)

    def _stop(self) -> None:
        self._reader.stop()
        for name in ("_reader", "_poller", "_answerer"):  # the parts that have threads
            if part := vars(self).get(name):
                part.join()

    @_part
    def _stream(self) -> Stream:
        from ._output.stream import Stream

        return Stream(self._reader, self._tape, self._since or 0)

    @_part
    def _mirror(self) -> Mirror:
        from ._screen.mirror import Mirror

        return Mirror(self._reader, self._tape, self._device, self._created_at)

    @_part
    def _poller(self) -> Poller:
        from ._screen.poller import Poller

        return Poller(self._reader, self._mirror, self._store.name)

    @_part
    def _screen_waits(self) -> ScreenWaits:
        from ._screen.waits import ScreenWaits

        return ScreenWaits(self._reader, self._poller)

    @_part
    def _sender(self) -> Sender:
        from ._input.sender import Sender

        return Sender(self._reader, self._device, self._store)

    @_part
    def _answerer(self) -> Answerer:
        from ._input.queries import Answerer

        return Answerer(self._store, self._reader, self._tape, self._mirror, self._sender)

    @_part
    def _mouse(self) -> Mouse:
        from ._input.mouse import Mouse

        return Mouse(self._reader, self._poller, self._sender, self._device)

    @_part
    def _marks(self) -> ShellMarks:
        from ._dialogue.shell_state import ShellMarks

        return ShellMarks(self._reader, self._tape, created=self._created_at is not None)

    @_part
    def _dialogue(self) -> DialogueLock:
        from ._dialogue.exclusion import DialogueLock

        return DialogueLock(self._reader, self._store)

    @_part
    def _front(self) -> Front:
        from ._dialogue.front import Front

        return Front(self._reader, self._device, self._poller, self._sender, self._marks, self._pid)

    @_part
    def _shell(self) -> Shell:
        from ._dialogue.shell import Shell

        return Shell(
            self._reader,
            self._tape,
            self._device,
            self._poller,
            self._sender,
            self._front,
            self._marks,
            self._dialogue,
        )

    @_part
    def _submitter(self) -> Submitter:
        from ._dialogue.submit import Submitter

        return Submitter(self._reader, self._device, self._sender, self._front)

    @_part
    def _asker(self) -> Asker:
        from ._dialogue.ask import Asker

        return Asker(
            self._reader, self._tape, self._device, self._sender, self._front, self._dialogue
        )

    @_part
    def _idler(self) -> Idler:
        from ._dialogue.idle import Idler

        return Idler(self._reader, self._device, self._poller, self._sender.last_input, self._front)
