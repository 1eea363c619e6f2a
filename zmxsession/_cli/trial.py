"""The trial that `doctor` makes: the library's main job, in a session that is then removed."""

import os
import sys

from .. import Session, Zmx, ZmxError

ABILITIES = ("output", "input", "screen", "labels", "resize", "exit status")

_CODE = 7
_ROWS, _COLUMNS = 30, 100
# It answers each line with that line in capitals and the size that it sees, until an empty one.
_PROGRAM = f"""
import os
print("ready")
while line := input():
    print(line.upper(), *reversed(os.get_terminal_size()))
raise SystemExit({_CODE})
"""


def try_abilities(zmx: Zmx, timeout: float) -> dict[str, str | None]:
    """Each ability, with None if it works and else the cause. Raises if no session starts."""
    name, argv = f"doctor-{os.urandom(3).hex()}", zmx.query(_command)
    causes: dict[str, str | None] = {}
    with Session.create(name, argv, zmx=zmx, timeout=timeout) as session:
        try:
            trial = _Trial(session, zmx, timeout)
            for ability in ABILITIES:
                try:
                    causes[ability] = getattr(trial, ability.replace(" ", "_"))()
                except ZmxError as error:
                    causes[ability] = str(error).splitlines()[0]
        finally:
            session.kill()
    return causes


def _command() -> list[str]:
    return [sys.executable, "-I", "-S", "-c", _PROGRAM]


class _Trial:
    """One method for each ability. A failure is raised, or returned as its cause."""

    def __init__(self, session: Session, zmx: Zmx, timeout: float) -> None:
        self._session = session
        self._zmx = zmx
        self._timeout = timeout

    def output(self) -> None:
        self._session.expect("ready", self._timeout)

    def input(self) -> None:
        self._session.sendline("hello", timeout=self._timeout)
        self._session.expect("HELLO", self._timeout)

    def screen(self) -> str | None:
        self._session.wait_for("ready", self._timeout)
        if "ready" not in self._session.history(timeout=self._timeout):
            return "the daemon's history lacks what the program printed"
        return None

    def labels(self) -> str | None:
        self._session.set_labels(trial="passed", timeout=self._timeout)
        listed = self._zmx.info(self._session.name, timeout=self._timeout).labels
        return None if listed.get("trial") == "passed" else "the daemon did not keep a label"

    def resize(self) -> str | None:
        if not self._session.resize(_ROWS, _COLUMNS, timeout=self._timeout):
            return "the daemon did not take a new size"
        self._session.sendline("size", timeout=self._timeout)
        self._session.expect(f"SIZE {_ROWS} {_COLUMNS}", self._timeout)
        return None

    def exit_status(self) -> str | None:
        self._session.sendline(timeout=self._timeout)
        status = self._session.wait(self._timeout)
        return None if status.code == _CODE else f"code {_CODE} was reported as {status}"
