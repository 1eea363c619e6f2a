"""A real sshd on loopback with keys of its own, behind a relay that can delay, cut or stall."""

import contextlib
import getpass
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

SSHD = shutil.which("sshd", path=os.pathsep.join([os.defpath, "/usr/sbin", "/usr/local/sbin"]))
AVAILABLE = bool(SSHD and shutil.which("ssh"))


def new_key(path):
    """Makes a key pair, and returns the public half."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def this_environment():
    """What a login needs in order to run this Python and this zmxsession, as a test would."""
    names = ("PYTHONPATH", "LC_ALL", "TERM", "ZMX_DIR", "ZMXSESSION_TEST_RUN")
    found = {name: os.environ[name] for name in names if name in os.environ}
    return found | {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}


class Sshd:
    """`[*server.ssh, server.host]` logs in as this user, with `env` and `folder` as the home.

    Each connection gets its own `sshd -i`, so no port has to be guessed. `delay` is the time
    in seconds that the relay adds to a round trip.
    """

    def __init__(self, folder, env=(), host="testhost", delay=0.0):
        self.folder, self.host, self.delay = Path(folder), host, delay
        self.ssh = ["ssh", "-F", str(self.folder / "ssh_config")]
        #: How many logins were attempted, and how many bytes have passed either way.
        self.connections = self.moved = 0
        #: While this is false, each new connection is closed at once.
        self.reachable = True
        self._relays = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._configure({"HOME": str(self.folder), **dict(env)})
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def options(self):
        """The arguments of a `Zmx` for this host."""
        return {"host": self.host, "ssh": self.ssh, "python": sys.executable}

    def cut(self):
        """Drops every connection, so that both ends notice."""
        for relay in list(self._relays):
            relay.cut()

    def stall(self, upward=True, downward=True):
        """Discards what the present connections carry, so that neither end notices."""
        for relay in list(self._relays):
            relay.stalled = (upward, downward)

    def close(self):
        listener, self._listener = self._listener, None
        if listener:
            with listener, socket.create_connection(listener.getsockname()):  # ends the accept
                self._acceptor.join()
            self.cut()
            for relay in self._relays:
                relay.thread.join()

    def _configure(self, env):
        folder, port = self.folder, self._listener.getsockname()[1]
        folder.mkdir(parents=True, exist_ok=True)
        if os.getuid() == 0:  # root's sshd needs the folder that its service would make
            with contextlib.suppress(OSError):
                os.makedirs("/run/sshd", exist_ok=True)
        (folder / "known_hosts").write_text(f"{self.host} {new_key(folder / 'host_key')}")
        (folder / "authorized_keys").write_text(new_key(folder / "user_key"))
        (folder / ".hushlogin").touch()
        variables = " ".join(f'"{name}={value}"' for name, value in env.items())
        (folder / "sshd_config").write_text(f"""
            HostKey "{folder}/host_key"
            AuthorizedKeysFile "{folder}/authorized_keys"
            KbdInteractiveAuthentication no
            PasswordAuthentication no
            PermitUserRC no
            PrintLastLog no
            PrintMotd no
            StrictModes no
            SetEnv {variables}
        """)
        (folder / "ssh_config").write_text(f"""
            HostName 127.0.0.1
            Port {port}
            User {getpass.getuser()}
            HostKeyAlias {self.host}
            UserKnownHostsFile "{folder}/known_hosts"
            GlobalKnownHostsFile /dev/null
            IdentityFile "{folder}/user_key"
            IdentitiesOnly yes
            IdentityAgent none
            KexAlgorithms curve25519-sha256
        """)

    def _accept(self):
        listener = self._listener
        while self._listener:
            client, _ = listener.accept()
            self.connections += 1
            if self._listener and self.reachable:
                self._relays.append(relay := _Relay(self, client))
                relay.thread.start()  # only now, so that `cut` and `stall` miss no traffic
            else:
                client.close()


class _Relay:
    def __init__(self, server, client):
        self.stalled = (False, False)
        self._server = server
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ours, theirs = socket.socketpair()
        with theirs:
            folder = server.folder
            command = [SSHD, "-i", "-f", folder / "sshd_config", "-E", folder / "sshd.log"]
            self._sshd = subprocess.Popen(command, stdin=theirs, stdout=theirs)
        self._ends = (client, ours)
        self.thread = threading.Thread(target=self._run, daemon=True)

    def cut(self):
        for end in self._ends:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _run(self):
        threads = []
        for direction in (0, 1):
            underway = queue.SimpleQueue()
            for work in (self._read, self._write):
                threads.append(threading.Thread(target=work, args=(direction, underway)))
                threads[-1].start()
        for thread in threads:
            thread.join()
        for end in self._ends:
            end.close()
        self._sshd.wait()

    def _read(self, direction, underway):
        with contextlib.suppress(OSError):
            while data := self._ends[direction].recv(1 << 18):
                underway.put((time.monotonic() + self._server.delay / 2, data))
        underway.put(None)

    def _write(self, direction, underway):
        with contextlib.suppress(OSError):
            for due, data in iter(underway.get, None):
                time.sleep(max(0, due - time.monotonic()))
                if not self.stalled[direction]:
                    self._server.moved += len(data)
                    self._ends[1 - direction].sendall(data)
        if not self.stalled[direction]:
            self.cut()
