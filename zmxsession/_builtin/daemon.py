"""One session's event loop. It follows zmx's order of work, which senders rely on."""

import contextlib
import os
import select
import shlex
import socket
import time

from ptyprocess import PtyProcess

from .._errors import UnsupportedDaemon
from .._pure import frames
from .._pure.frames import DEFAULT_SIZE, Dialect, Tag
from . import rules
from .terminal import Terminal

_READ = 4096
_ENDED = select.POLLHUP | select.POLLERR | select.POLLNVAL


class Client:
    def __init__(self, sock: socket.socket, dialect: Dialect) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.number = sock.fileno()
        self.decoder = frames.Decoder(dialect)
        self.unsent = bytearray()
        self.is_terminal = False


class Daemon:
    def __init__(self, dialect: Dialect, server: socket.socket, root: PtyProcess) -> None:
        self._dialect = dialect
        self._server = server
        self._root = root
        self._created = int(time.time())
        self._terminal = Terminal(*DEFAULT_SIZE)
        self._clients: dict[int, Client] = {}
        self._leader: int | None = None  # a descriptor number, as in zmx
        self._queue = bytearray()
        self._labels: dict[bytes, bytes] = {}
        self._restores = dialect is Dialect.V1  # before 1.0, the first terminal gets no snapshot
        self._had_terminal = False
        self._running = True
        os.set_blocking(root.fd, False)

    def serve(self, stop: int) -> None:
        """Run until the terminal closes, a client says Kill, or `stop` is readable."""
        pty, server = self._root.fd, self._server.fileno()
        while self._running:
            poll = select.poll()
            poll.register(stop, select.POLLIN)
            poll.register(server, select.POLLIN)
            poll.register(pty, select.POLLIN | (select.POLLOUT if self._queue else 0))
            clients = list(self._clients.values())
            for client in clients:
                poll.register(
                    client.number, select.POLLIN | (select.POLLOUT if client.unsent else 0)
                )
            ready = dict(poll.poll())
            if stop in ready:
                return
            if server in ready:
                with contextlib.suppress(OSError):
                    client = Client(self._server.accept()[0], self._dialect)
                    self._clients[client.number] = client
            if ready.get(pty, 0) & (select.POLLIN | _ENDED):
                self._read_terminal()
            if ready.get(pty, 0) & select.POLLOUT:
                self._write_terminal()
            for client in reversed(clients):
                if client.number in ready and client.number in self._clients:
                    self._serve_client(client, ready[client.number])

    def close_clients(self) -> None:
        while self._clients:
            self._clients.popitem()[1].socket.close()

    def _read_terminal(self) -> None:
        try:
            data = os.read(self._root.fd, _READ)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._running = False
            return
        self._terminal.feed(data)
        attached = any(client.is_terminal for client in self._clients.values())
        if not (attached if self._dialect is Dialect.V1 else self._had_terminal):
            self._enqueue(rules.attribute_answers(data))
        frame = frames.encode(self._dialect, (Tag.OUTPUT, data))
        for client in self._clients.values():
            client.unsent += frame

    def _write_terminal(self) -> None:
        try:
            while self._queue:
                del self._queue[: os.write(self._root.fd, self._queue)]
        except BlockingIOError:
            pass
        except OSError:
            self._queue.clear()

    def _enqueue(self, data: bytes) -> None:
        if len(self._queue) + len(data) <= rules.QUEUE_LIMIT:  # or it is dropped without a word
            self._queue += data

    def _serve_client(self, client: Client, events: int) -> None:
        try:
            if events & select.POLLIN:
                data = client.socket.recv(_READ)
                events |= 0 if data else select.POLLHUP
                for tag, payload in client.decoder.feed(data):
                    if self._running and client.number in self._clients:
                        self._handle(client, tag, payload)
            if events & select.POLLOUT and client.number in self._clients:
                del client.unsent[: client.socket.send(client.unsent)]
        except BlockingIOError:
            pass
        except (OSError, UnsupportedDaemon):
            events |= select.POLLHUP
        if events & _ENDED:
            self._close(client)

    def _close(self, client: Client) -> None:
        if self._leader == client.number:
            self._leader = None
        self._clients.pop(client.number, None)
        client.socket.close()

    def _reply(self, client: Client, tag: Tag, payload: bytes = b"") -> None:
        client.unsent += frames.encode(self._dialect, (tag, payload))

    def _handle(self, client: Client, tag: int, payload: bytes) -> None:
        old = self._dialect is Dialect.OLD
        match tag:
            case Tag.SEND:
                self._enqueue(payload)
            case Tag.INFO:
                self._reply(client, Tag.INFO, self._info())
            case Tag.INPUT:
                if self._leader != client.number and rules.is_typing(payload):
                    self._lead(client)
                if self._leader == client.number:
                    self._enqueue(payload)
            case Tag.INIT | Tag.RESIZE:
                if len(payload) == frames.SIZE.size:
                    self._set_size(client, *frames.SIZE.unpack(payload), first=tag == Tag.INIT)
            case Tag.DETACH:
                self._close(client)
            case Tag.DETACH_ALL:
                self.close_clients()
                self._leader = self._leader if old else None  # zmx 0.7 forgets to clear it
            case Tag.KILL:
                self._running = False
            case Tag.HISTORY:
                self._reply(
                    client, Tag.HISTORY, self._terminal.history(payload[0] if payload else 0)
                )
            case Tag.CAPTURE if not old and len(payload) == frames.CAPTURE.size:
                self._reply(
                    client, Tag.CAPTURE, self._terminal.capture(*frames.CAPTURE.unpack(payload))
                )
            case Tag.WRITE if payload == bytes(4):  # only the empty one, which primes the snapshot
                self._enqueue(b"\r")
                self._restores = True
                self._reply(client, Tag.ACK)
            case Tag.LABEL_GET:
                pairs = sorted(self._labels.items())
                self._reply(client, Tag.LABEL_DATA, b" ".join(b"%s=%s" % pair for pair in pairs))
            case Tag.LABEL_SET | Tag.LABEL_CLEAR:
                kept = self._labels if tag == Tag.LABEL_SET else {}
                changes = dict(word.partition(b"=")[::2] for word in payload.split())
                self._labels = {key: value for key, value in (kept | changes).items() if value}
                self._reply(client, Tag.ACK)
            case _ if not old:
                self._reply(client, Tag.UNKNOWN)

    def _lead(self, client: Client) -> None:
        self._leader = client.number
        self._reply(client, Tag.RESIZE)

    def _set_size(self, client: Client, rows: int, columns: int, *, first: bool) -> None:
        if first and self._restores:
            self._reply(client, Tag.OUTPUT, self._terminal.snapshot())
        client.is_terminal |= first
        if self._leader is None:
            self._lead(client)
        if self._leader == client.number and rows and columns:
            self._root.setwinsize(rows, columns)
            self._terminal.resize(rows, columns)
            self._restores |= first
            self._had_terminal |= first

    def _info(self) -> bytes:
        command = os.fsencode(shlex.join(self._root.argv))[:256]
        cwd = os.fsencode(self._root.launch_dir or "")[:256]
        version = int(self._dialect is Dialect.V1)
        fields = (len(command), len(cwd), command, cwd, self._created, 0, 0, version)
        return frames.INFO.pack(len(self._clients) - 1, self._root.pid, *fields)
