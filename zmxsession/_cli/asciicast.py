"""Recording a session in asciicast version 2."""

import codecs
import contextlib
import json
import time
from typing import IO, Any

from .. import Gap, Output, Session, SessionExited, WaitTimeout

_REPAINT_TRIES = 5


class Recording:
    def __init__(self, session: Session, file: IO[Any]) -> None:
        self._session = session
        self._file = file
        self._events = session.events(Output, Gap)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._size = session.size
        self._began = time.monotonic()

    def run(self) -> None:
        rows, columns = self._size
        header = {"version": 2, "width": columns, "height": rows, "timestamp": int(time.time())}
        self._file.write(json.dumps(header | {"title": self._session.name}) + "\n")
        self._repaint()
        for event in self._events:
            self._record(event)
            if isinstance(event, Gap):
                self._repaint()

    def _record(self, event: object) -> None:
        if (size := self._session.size) != self._size:
            self._size = size
            self._write("r", f"{size[1]}x{size[0]}")
        if isinstance(event, Output):
            self._write("o", self._decoder.decode(event.data))
        else:
            self._decoder.reset()
            self._write("m", "gap: output was lost")

    def _repaint(self) -> None:
        """Draw the terminal anew, if possible at a moment when no output is on its way."""
        for _ in range(_REPAINT_TRIES):
            with contextlib.suppress(SessionExited):
                self._write("o", "\x1bc" + self._session.history("vt"))
            crossed = 0
            with contextlib.suppress(WaitTimeout):
                while crossed < 100 and (event := self._events.get(0)):
                    self._record(event)  # the picture may already have held this
                    crossed += 1
            if not crossed:
                return

    def _write(self, kind: str, text: str) -> None:
        if text:
            moment = round(time.monotonic() - self._began, 6)
            self._file.write(json.dumps([moment, kind, text], ensure_ascii=False) + "\n")
