"""Chooses the daemon for the tests and the examples, and keeps them from the user's sessions."""

import contextlib
import glob
import inspect
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import hypothesis
import psutil
import pytest

# Not the `pythonpath` setting: that would put the checkout ahead of the wheel that tox installs.
sys.path.append(os.path.dirname(__file__))
from harness import eventually, sshd  # noqa: E402
from zmxsession import Session, Zmx  # noqa: E402

pytest_plugins = ["pytester"]

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
hypothesis.settings.load_profile("seeded")

_STEERING = ("ZMX_SESSION", "ZMX_SESSION_PREFIX", "ZMXSESSION_BUILTIN")
_STEERING += ("BACKEND_TYPE", "BOTMUX_SANDBOX", "BOTS_CONFIG")
_RUN = "ZMXSESSION_TEST_RUN"
_PATCHING = {"portable", "proxy", "text_seen"}  # fixtures
_socket_dirs = []


def pytest_addoption(parser):
    parser.addoption("--real-zmx", action="store_true", help="use the zmx on PATH as the daemon")
    parser.addoption("--remote", action="store_true", help="reach every session through an sshd")
    parser.addoption("--stress", action="store_true", help="run the stress tests")
    parser.addoption("--agents", action="store_true", help="run the tests of real agents")


def pytest_configure(config):
    if config.getoption("--remote") and not sshd.AVAILABLE:
        raise pytest.UsageError("--remote needs OpenSSH's client and server")


def pytest_ignore_collect(collection_path, config):
    name = collection_path.name
    return (name in ("stress", "agents", "remote") and not config.getoption(f"--{name}")) or None


def pytest_generate_tests(metafunc):
    if "daemon" in metafunc.fixturenames:
        real = metafunc.config.getoption("--real-zmx")
        if marker := metafunc.definition.get_closest_marker("builtin"):
            metafunc.parametrize("daemon", [] if real else marker.args)
        else:
            one = metafunc.definition.get_closest_marker("one_dialect")
            one = one or metafunc.config.getoption("--remote")
            metafunc.parametrize("daemon", ["zmx"] if real else ["1.0"] if one else ["1.0", "0.7"])


def pytest_report_header(config):
    if not config.getoption("--real-zmx"):
        return "daemon: built-in, in both dialects"
    if not (path := shutil.which("zmx")):
        return "daemon: real zmx, but none is on PATH"
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"ZMX_DIR": folder}
        said = subprocess.run([path, "version"], env=env, capture_output=True, text=True).stdout
    return f"daemon: {path}, {' '.join(said.split()[:2])}"


@pytest.fixture
def real_zmx(request):
    """The path of the real zmx, for the tests that need its commands."""
    if not request.config.getoption("--real-zmx"):
        pytest.skip("needs real zmx: run `tox -e e2e`")
    if not (path := shutil.which("zmx")):
        required = os.environ.get("ZMXSESSION_REQUIRE_ZMX") == "1"
        (pytest.fail if required else pytest.skip)("zmx is not on PATH")
    return path


@pytest.fixture
def daemon_options(request, daemon):
    if daemon == "zmx":
        return {"binary": request.getfixturevalue("real_zmx")}
    return {"builtin": daemon}


@pytest.fixture(scope="session")
def _far_host(tmp_path_factory, _isolated_and_tidy):
    """One sshd for the whole run, and a Zmx that keeps the link to it."""
    env = sshd.this_environment() | {"HOME": os.environ["HOME"]}
    with sshd.Sshd(tmp_path_factory.mktemp("sshd"), env) as server:
        yield server.options, Zmx(**server.options)


@pytest.fixture
def zmx_options(request, daemon_options, monkeypatch):
    if not request.config.getoption("--remote"):
        return daemon_options
    _skip_if_local(request, monkeypatch)
    return daemon_options | request.getfixturevalue("_far_host")[0]


@pytest.fixture
def zmx(zmx_server, daemon, monkeypatch):
    """The test's Zmx, which is also the default here and in child processes."""
    monkeypatch.setenv("ZMX_DIR", zmx_server.socket_dir)
    monkeypatch.setenv("ZMXSESSION_BUILTIN", "0" if daemon == "zmx" else daemon)
    _socket_dirs.append(zmx_server.socket_dir)
    if zmx_server.host:
        _make_default(zmx_server, monkeypatch)
    return zmx_server


def _make_default(far, monkeypatch):
    for name in ("create", "connect", "open"):
        join = vars(Session)[name].__func__

        def there(cls, *arguments, join=join, zmx=None, **options):
            return join(cls, *arguments, zmx=zmx or far, **options)

        monkeypatch.setattr(Session, name, classmethod(there))


def _skip_if_local(request, monkeypatch):
    """Skips a test that reaches for what is in the far process."""
    if marker := request.node.get_closest_marker("local"):
        pytest.skip(f"cannot apply on another host: {marker.args[0]}")
    if _PATCHING & {*request.fixturenames} or "setattr(" in inspect.getsource(request.function):
        pytest.skip("its patch cannot reach another host")

    def look_inside(_, name):
        if name.startswith("_") and not name.startswith("__"):
            pytest.skip("it looks inside a handle, which is on another host")
        raise AttributeError(name)

    monkeypatch.setattr(
        "zmxsession._remote.forwarding.Proxy.__getattr__", look_inside, raising=False
    )


@pytest.fixture(scope="session", autouse=True)
def _isolated_and_tidy(tmp_path_factory):
    # A script's background jobs ignore Ctrl-C, and so would the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    home, token = tmp_path_factory.mktemp("home"), os.urandom(8).hex()
    with pytest.MonkeyPatch.context() as patch:
        for name in _STEERING:
            patch.delenv(name, raising=False)
        patch.setenv("ZMX_DIR", os.path.join(os.devnull, "unset"))
        patch.setenv("HOME", str(home))
        patch.setenv("TERM", "xterm-256color")
        patch.setenv("LC_ALL", "en_US.UTF-8" if psutil.MACOS else "C.UTF-8")
        patch.setenv(_RUN, token)
        yield

    def left_behind():
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid != os.getpid() and process.environ().get(_RUN) == token:
                    yield process

    with contextlib.suppress(AssertionError):
        eventually(lambda: not any(left_behind()))  # zmx's daemon outlasts its session by 0.5 s
    assert [process.cmdline() for process in left_behind()] == []
    assert [path for folder in _socket_dirs for path in glob.glob(folder + "*")] == []
