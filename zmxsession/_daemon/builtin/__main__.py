"""Run as a module with `VERSION attach NAME COMMAND…`, this creates a session as zmx does."""

import contextlib
import os
import signal
import socket
import sys

from ptyprocess import PtyProcess

from ..._deadline import Deadline
from ..._protocol.frames import DEFAULT_SIZE

_HANG_UP_GRACE = 0.5


def listen(path: str) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as probe, contextlib.suppress(FileNotFoundError):
        probe.setblocking(False)
        try:
            probe.connect(path)
        except ConnectionRefusedError:
            os.unlink(path)
    server = socket.socket(socket.AF_UNIX)
    mask = os.umask(0o077)
    server.bind(path)
    os.umask(mask)
    server.listen(128)
    server.setblocking(False)
    return server


def detach() -> None:
    if os.fork():
        os._exit(0)
    os.setsid()
    with open(os.devnull, "r+b", 0) as null:
        for descriptor in range(3):
            os.dup2(null.fileno(), descriptor)


def hang_up(root: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(root, signal.SIGHUP)
        if not any(os.waitpid(root, os.WNOHANG)[0] for _ in Deadline(_HANG_UP_GRACE).polls(0.02)):
            os.killpg(root, signal.SIGKILL)


def main(version: str, _attach: str, name: str, *argv: str) -> None:
    path = os.path.join(os.environ["ZMX_DIR"], name)
    server = listen(path)
    detach()
    with contextlib.ExitStack() as at_end:
        name_freed = at_end.enter_context(contextlib.ExitStack())
        name_freed.callback(server.close)
        name_freed.callback(os.unlink, path)
        root = PtyProcess.spawn(
            list(argv), env=os.environ | {"ZMX_SESSION": name}, dimensions=DEFAULT_SIZE
        )
        at_end.callback(hang_up, root.pid)
        stop, stopping = os.pipe()
        os.set_blocking(stopping, False)
        signal.set_wakeup_fd(stopping)
        signal.signal(signal.SIGTERM, lambda *_: None)

        from .daemon import Daemon  # slow to import, so the command starts meanwhile

        daemon = Daemon(version, server, root)
        at_end.callback(daemon.close_clients)
        at_end.callback(name_freed.close)  # first: a closed connection tells a client that it is
        daemon.serve(stop)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
