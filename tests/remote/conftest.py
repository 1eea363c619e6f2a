import contextlib
import os

import pytest

from harness import sshd
from harness.programs import BASH
from zmxsession import Session, Zmx


@pytest.fixture
def zmx_options(daemon_options):
    """Here `zmx` stays on this machine, to look at the sessions from beside the link."""
    return daemon_options


@pytest.fixture
def hosts(zmx, tmp_path):
    """Starts an sshd whose logins have the test's socket directory and daemon by default."""
    with contextlib.ExitStack() as stack:

        def start(name="testhost", **env):
            env = sshd.this_environment() | {"ZMXSESSION_BUILTIN": builtin} | env
            return stack.enter_context(sshd.Sshd(tmp_path / name, env, name))

        builtin = os.environ["ZMXSESSION_BUILTIN"]
        yield start


@pytest.fixture
def server(hosts):
    return hosts()


@pytest.fixture
def far(server):
    return Zmx(**server.options)


@pytest.fixture
def create(far):
    """Starts a program on the far host."""
    with contextlib.ExitStack() as stack:

        def create(argv, name="far", zmx=far, **options):
            return stack.enter_context(Session.create(name, argv, zmx=zmx, **options))

        yield create


@pytest.fixture
def shell(create):
    shell = create(BASH)
    shell.run("true")
    return shell
