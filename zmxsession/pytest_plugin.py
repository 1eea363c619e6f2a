"""pytest fixtures. Every pytest run loads this file, so the library is imported only on use."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
import warnings
import zlib
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from . import Session, Zmx

_PATIENCE = 10.0  # seconds for a session to answer after a test, on a machine that may be loaded
_SERVER: pytest.StashKey[Zmx] = pytest.StashKey()
_FACTORY: pytest.StashKey[SessionFactory] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    purpose = "where a failed test leaves its sessions' pictures and recordings; empty for nowhere"
    parser.addoption("--zmx-failures", metavar="DIR", help=purpose)
    parser.addini("zmx_failures", purpose, default="zmx-failures")


class SessionFactory:
    """What the fixture `zmx_session` gives. `sessions` lists the handles that it has made."""

    def __init__(self, zmx: Zmx) -> None:
        self._zmx = zmx
        self.sessions: list[Session] = []
        self._recorded: set[Session] = set()

    def __call__(self, argv: Sequence[str], *, name: str | None = None, **options: Any) -> Session:
        """Start `argv` in a new session, and return its handle.

        `name` is "test-1", "test-2" and so on by default. `options` and the errors are those of
        `Session.create`.
        """
        from . import Session

        name = name or f"test-{len(self.sessions) + 1}"
        self.sessions.append(Session.create(name, argv, zmx=self._zmx, **options))
        if options.get("keep") != 0:
            self._recorded.add(self.sessions[-1])
        return self.sessions[-1]


@pytest.fixture
def zmx_options() -> dict[str, Any]:
    """Keyword arguments for the test's `Zmx`. Override it to choose `builtin` or `binary`."""
    return {}


@pytest.fixture
def zmx_server(request: pytest.FixtureRequest, zmx_options: dict[str, Any]) -> Iterator[Zmx]:
    """A `Zmx` with a private socket directory, made with `zmx_options`.

    Every session in it is killed after the test. One that cannot be killed gives a warning.
    """
    from . import Session, Zmx, ZmxError

    if folder := _failure_folder(request.node):
        shutil.rmtree(folder, ignore_errors=True)  # what an earlier run of this test left
    # pytest's own folders, and macOS's TMPDIR, are too long for a socket path.
    directory = tempfile.mkdtemp(prefix="zmx", dir="/tmp" if os.access("/tmp", os.W_OK) else None)
    try:
        zmx = request.node.stash[_SERVER] = Zmx(directory, **zmx_options)
        yield zmx
        for row in zmx.list():
            try:
                with Session.connect(row.name, zmx=zmx, timeout=_PATIENCE) as session:
                    session.kill(timeout=_PATIENCE)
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
        zmx = item.stash[_SERVER]
        factory = item.stash.get(_FACTORY, SessionFactory(zmx))
        try:
            texts = _describe_all(zmx, factory, _failure_folder(item))
        except Exception as error:  # the test's patches still apply; an error would end the run
            texts = {"not available": repr(error)}
        for name, text in texts.items():
            report.sections.append((f"zmx screen: {name}", text))
    return report


def _failure_folder(item: pytest.Item) -> Path | None:
    """A folder of this test's own. The checksum tells apart tests whose names look alike."""
    config = item.config
    start, chosen = config.invocation_params.dir, config.getoption("--zmx-failures")
    if chosen is None:
        start, chosen = config.rootpath, config.getini("zmx_failures")
    name = re.sub(r"[^\w-]+", "-", item.name, flags=re.ASCII)[:100].strip("-")
    checksum = zlib.crc32(item.nodeid.encode(errors="replace"))
    return Path(start, chosen, f"{name}-{checksum:08x}") if chosen else None


def _describe_all(zmx: Zmx, factory: SessionFactory, folder: Path | None) -> dict[str, str]:
    from . import Session, ZmxError

    texts: dict[str, str] = {}
    described = set()

    def add(session: Session, is_recorded: bool) -> None:
        label = f"{session.name}.{session.pid}" if session.name in texts else session.name
        texts[label] = _describe(session, label, folder if is_recorded else None)
        described.add((session.name, session.pid))

    for handle in factory.sessions:  # a handle still has the last screen of a killed session
        with contextlib.suppress(ZmxError):
            add(handle, handle in factory._recorded)
    with contextlib.suppress(ZmxError):
        for row in (each for each in zmx.list() if (each.name, each.pid) not in described):
            try:
                with Session.connect(row.name, zmx=zmx, timeout=_PATIENCE) as session:
                    add(session, _has_transcript(session))
            except ZmxError as error:
                texts.setdefault(row.name, f"(no screen: {error})")
    return texts


def _has_transcript(session: Session) -> bool:
    """A session that keeps no output must leave none in a picture either."""
    from . import Output, ZmxError

    with contextlib.suppress(ZmxError):
        return any(isinstance(event, Output) for _, event in session.replay(timeout=_PATIENCE))
    return False


def _describe(session: Session, label: str, folder: Path | None) -> str:
    """The screen's text, and where its picture and the recording were saved."""
    from . import ZmxError, write_asciicast

    screen = session.screen(fresh=True, timeout=_PATIENCE)
    if folder is None:
        return screen.text
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        (folder / f"{label}.svg").write_text(screen.svg(), encoding="utf-8")
        with open(folder / f"{label}.cast", "w", encoding="utf-8") as cast:
            write_asciicast(session, cast)
    except (OSError, ZmxError) as error:
        return f"{screen.text}\n\n(not saved: {error})"
    return f"{screen.text}\n\n(saved as {folder / label}.svg and .cast)"
