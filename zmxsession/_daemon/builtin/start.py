"""Creates a session as `zmx attach NAME COMMAND…` does. `binary.builtin` runs this.

The command starts first, and the daemon is imported meanwhile. Until then, only modules that cost
nothing to import are used.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import enum
import _socket
import posix
import sys
import termios

_SIZE = (24, 120)  # frames.DEFAULT_SIZE


def listen(path: bytes) -> _socket.socket:
    probe = _socket.socket(_socket.AF_UNIX)
    probe.setblocking(False)
    try:
        probe.connect(path)
    except ConnectionRefusedError:  # its daemon was killed
        posix.unlink(path)
    except FileNotFoundError:
        pass
    probe.close()
    server = _socket.socket(_socket.AF_UNIX)
    mask = posix.umask(0o077)
    server.bind(path)
    posix.umask(mask)
    server.listen(128)
    return server


def detach() -> None:
    if posix.fork():
        posix._exit(0)
    posix.setsid()
    null = posix.open("/dev/null", posix.O_RDWR)
    for descriptor in range(3):
        posix.dup2(null, descriptor)
    posix.close(null)


def run_on_terminal(name: str, argv: tuple[str, ...]) -> tuple[int, int]:
    """Start the command on a new terminal. Returns its PID, and the terminal's descriptor."""
    root, terminal = posix.forkpty()
    if root == 0:
        try:
            termios.tcsetwinsize(0, _SIZE)
            for number in (_signal.SIGPIPE, _signal.SIGXFSZ):  # which Python ignores
                _signal.signal(number, _signal.SIG_DFL)
            posix.putenv("ZMX_SESSION", name)
            if "/" in argv[0]:
                posix.execv(argv[0], argv)
            import os

            os.execvp(argv[0], argv)
        finally:
            posix._exit(127)
    return root, terminal


def main(library: str, version: str, _attach: str, name: str, *argv: str) -> None:
    path = (
        posix.environ[b"ZMX_DIR"]
        + b"/"
        + name.encode(sys.getfilesystemencoding(), "surrogateescape")
    )
    server = listen(path)
    detach()
    try:
        root, terminal = run_on_terminal(name, argv)
    except OSError:
        posix.unlink(path)
        raise

    from zmxsession._daemon.builtin.daemon import serve

    serve(version, library, path, server.detach(), root, terminal, argv)
    posix._exit(0)
