"""A proxy between this process and every daemon, which cuts one connection at a chosen point."""

import contextlib
import select
import socket
import threading

from zmxsession._daemon import connection
from zmxsession._host import processes


class Proxy:
    def __init__(self, monkeypatch):
        self._connect = connection._connect
        self._lock = threading.Lock()
        self._rule = None
        self.has_cut = False
        monkeypatch.setattr(connection, "_connect", self._relayed)
        monkeypatch.setattr(processes, "prove", lambda root, _relay: processes.fingerprint(root))

    def cut_at(self, point):
        """Each read that is relayed, either way, has three points: before, inside and after."""
        reads = iter(range(point // 3, -1, -1))
        self.cut_when(lambda data: len(data) * (point % 3) // 2 if next(reads) == 0 else None)

    def cut_when(self, rule):
        """`rule(data)` gives how much of a read gets through before the cut, or None for no cut."""
        self._rule, self.has_cut = rule, False

    def disarm(self):
        with self._lock:
            self._rule = None

    def _relayed(self, path):
        daemon = self._connect(path)
        daemon.setblocking(True)
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 256 << 10)
        threading.Thread(target=self._relay, args=(ours, daemon), daemon=True).start()
        return theirs

    def _relay(self, near, far):
        with near, far, contextlib.suppress(OSError):
            while True:
                source = select.select([near, far], [], [])[0][0]
                data = source.recv(65536)
                with self._lock:
                    passed = self._rule(data) if self._rule and data else None
                    if passed is not None:
                        self._rule, self.has_cut = None, True
                (far if source is near else near).sendall(data[:passed])
                if passed is not None or not data:
                    return
