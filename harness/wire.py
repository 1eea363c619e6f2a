"""Speaking to a daemon behind the library's back, and standing in for one."""

import contextlib
import os
import select
import socket
import threading

import psutil

from zmxsession._daemon.dial import dial
from zmxsession._deadline import Deadline
from zmxsession._protocol.frames import Tag


def client(zmx, name, output=False):
    return dial(os.path.join(zmx.socket_dir, name), Deadline(10), output=output)


def detach_all(zmx, name):
    """What `zmx detach` does."""
    with client(zmx, name) as connection:
        connection.send_last((Tag.DETACH_ALL, b""), deadline=Deadline(10))


def recorder_of(session):
    return psutil.Process(os.getsid(session.pid))


def daemon_of(session):
    return recorder_of(session).parent()


@contextlib.contextmanager
def frozen(process):
    process.suspend()
    try:
        while process.status() != psutil.STATUS_STOPPED:
            os.sched_yield()
        yield
    finally:
        process.resume()


class FalseDaemon:
    """A socket that answers each read with `answer(bytes)`, and keeps what it was sent."""

    def __init__(self, path, answer=lambda _: b""):
        self.received = b""
        self._path, self._answer = path, answer
        self._server = socket.socket(socket.AF_UNIX)
        self._server.bind(path)
        self._server.listen(128)
        self._stop, self._stopping = socket.socketpair()
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.unlink(self._path)  # first, as a daemon that ends in order does
        self._stopping.close()
        self._thread.join()

    def _serve(self):
        sockets = [self._stop, self._server]
        while self._stop not in (ready := select.select(sockets, [], [])[0]):
            for each in ready:
                if each is self._server:
                    sockets.append(each.accept()[0])
                    continue
                with contextlib.suppress(OSError):
                    if data := each.recv(65536):
                        self.received += data
                        each.sendall(self._answer(data))
                        continue
                sockets.remove(each)
                each.close()
        for each in sockets:
            each.close()
