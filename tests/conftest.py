import contextlib
import gc
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually, programs
from harness.person import OWN_COMMAND, Person
from harness.proxy import Proxy
from zmxsession import Session
from zmxsession._host import input_waits


@pytest.fixture
def start(zmx, zmx_session):
    """Starts a program, and waits until it says that it is ready."""

    def start(argv, **options):
        session = zmx_session(argv, **options)
        session.expect("ready\n")
        return session

    return start


@pytest.fixture
def connect(zmx):
    with contextlib.ExitStack() as stack:
        yield lambda name, **options: stack.enter_context(Session.connect(name, **options))


@pytest.fixture
def recorded(start, tmp_path):
    """Starts a program that records its input. Gives the session, and a check of that input."""

    def recorded(setup=""):
        path = tmp_path / "input"
        session = start(programs.recorder(path, setup))

        def so_far(via=session):
            via.send("<end>")
            eventually(lambda: path.read_bytes().endswith(b"<end>"))
            data = path.read_bytes().removesuffix(b"<end>")
            path.write_bytes(b"")
            return data

        return session, so_far

    return recorded


@pytest.fixture
def person(zmx, zmx_options):
    """Attaches a person, with real zmx if it is under test, and waits until they are there."""
    with contextlib.ExitStack() as stack:

        def attach(name, size=(30, 100), sees="ready", command=None):
            command = command or (
                [zmx_options["binary"]] if "binary" in zmx_options else OWN_COMMAND
            )
            attached = Person(command, zmx.socket_dir, name, size)
            stack.callback(attached.close)
            attached.sees(sees)
            return attached

        yield attach


@pytest.fixture
def script(zmx):
    """Starts Python source in another process, with Session imported."""
    with contextlib.ExitStack() as stack:

        def script(source, *arguments):
            source = "import os, sys, time\nfrom zmxsession import Session\n" + textwrap.dedent(
                source
            )
            command = [sys.executable, "-c", source, *map(str, arguments)]
            process = stack.enter_context(
                subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            )
            stack.callback(process.kill)
            return process

        yield script


@pytest.fixture
def meanwhile():
    """Calls a function in another thread, and gives its future."""
    pool = ThreadPoolExecutor(16)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def portable(monkeypatch):
    """Turns off, in this process, the evidence that only Linux has."""
    monkeypatch.setattr(input_waits, "AVAILABLE", False)


@pytest.fixture
def proxy(monkeypatch):
    return Proxy(monkeypatch)


@pytest.fixture(autouse=True)
def _no_thread_is_left():
    def ours():
        # A link serves many tests, and test_far_host.py shows that it ends.
        return [
            each for each in threading.enumerate() if re.match("zmxsession(?!-link)", each.name)
        ]

    yield
    eventually(lambda: not ours() or gc.collect() < 0)
