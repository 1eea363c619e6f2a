"""pytest fixtures. Every pytest run loads this file, so the library is imported only on use."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from . import Session, Zmx

_SERVER: pytest.StashKey[Zmx] = pytest.StashKey()
_FACTORY: pytest.StashKey[SessionFactory] = pytest.StashKey()


class SessionFactory:
    """Call it with `argv`, and any option of `Session.create`, to start a session."""

    def __init__(self, zmx: Zmx) -> None:
        self._zmx = zmx
        self.sessions: list[Session] = []

    def __call__(self, argv: Sequence[str], *, name: str | None = None, **options: Any) -> Session:
        from . import Session

        name = name or f"test-{len(self.sessions) + 1}"
        self.sessions.append(Session.create(name, argv, zmx=self._zmx, **options))
        return self.sessions[-1]


@pytest.fixture
def zmx_options() -> dict[str, Any]:
    """Keyword arguments for the test's Zmx. Override it to choose `builtin` or `binary`."""
    return {}


@pytest.fixture
def zmx_server(request: pytest.FixtureRequest, zmx_options: dict[str, Any]) -> Iterator[Zmx]:
    """A Zmx with a private socket directory. Every session in it is killed after the test."""
    from . import Session, Zmx, ZmxError

    # pytest's own folders, and macOS's TMPDIR, are too long for a socket path.
    directory = tempfile.mkdtemp(prefix="zmx", dir="/tmp" if os.access("/tmp", os.W_OK) else None)
    try:
        zmx = request.node.stash[_SERVER] = Zmx(directory, **zmx_options)
        yield zmx
        for row in zmx.list():
            try:
                with Session.connect(row.name, zmx=zmx, timeout=2) as session:
                    session.kill(timeout=10)
            except LookupError:
                pass  # it ended meanwhile
            except ZmxError as error:
                warnings.warn(f"session {row.name!r} could not be killed: {error}", stacklevel=1)
    finally:
        # Moved first: a launcher that is still tidying up would make its folder again.
        with contextlib.suppress(FileNotFoundError):
            os.rename(directory, directory + ".over")
        shutil.rmtree(directory + ".over", ignore_errors=True)


@pytest.fixture
def zmx_session(request: pytest.FixtureRequest, zmx_server: Zmx) -> Iterator[SessionFactory]:
    """Starts sessions in `zmx_server`: `zmx_session(["vim"], size=(24, 80))`."""
    factory = request.node.stash[_FACTORY] = SessionFactory(zmx_server)
    yield factory
    for session in factory.sessions:
        session.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed and report.when != "teardown" and _SERVER in item.stash:
        factory = item.stash.get(_FACTORY, None)
        for name, text in _screens(
            item.stash[_SERVER], factory.sessions if factory else []
        ).items():
            report.sections.append((f"zmx screen: {name}", text))
    return report


def _screens(zmx: Zmx, handles: list[Session]) -> dict[str, str]:
    from . import Session, ZmxError

    screens = {}
    for handle in handles:  # a handle still has the last screen of a session that was killed
        with contextlib.suppress(ZmxError):
            screens[handle.name] = handle.screen(timeout=1).text
    with contextlib.suppress(ZmxError):
        for name in sorted({row.name for row in zmx.list()} - screens.keys()):
            try:
                with Session.connect(name, zmx=zmx, timeout=1) as session:
                    screens[name] = session.screen(timeout=1).text
            except ZmxError as error:
                screens[name] = f"(no screen: {error})"
    return screens
