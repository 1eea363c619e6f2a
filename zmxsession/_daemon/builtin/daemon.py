"""One session's event loop. It follows zmx's order of work, which senders rely on."""

import contextlib
import fcntl
import os
import select
import signal
import socket
import termios
import time

from ..._deadline import Deadline
from ..._errors import UnsupportedDaemon
from ..._protocol import frames
from ..._protocol.frames import DEFAULT_SIZE, Dialect, Tag
from ..._screen import ghostty
from ..._screen.emulator import FOCUS_REPORTS, Emulator
from . import rules

_READ = 4096  # as in zmx; senders count on it
_HANG_UP_GRACE = 0.5  # seconds between SIGHUP and SIGKILL, as in zmx
_SCROLLBACK = 10_000
_MOST_UNSENT = 32 << 20  # a client that falls further behind is dropped; zmx itself has no limit
_INFO_TEXT = 256  # the room in an Info reply for the command, and for the directory
_ENDED = select.POLLHUP | select.POLLERR | select.POLLNVAL


def serve(
    version: str,
    library: str,
    path: bytes,
    listening: int,
    root: int,
    terminal: int,
    argv: tuple[str, ...],
) -> None:
    """Serve the session whose command is `root`, and clear up after it."""
    server = socket.socket(fileno=listening)
    server.setblocking(False)
    with contextlib.ExitStack() as at_end:
        at_end.callback(_hang_up, root)
        clients_closed = at_end.enter_context(contextlib.ExitStack())
        at_end.callback(server.close)
        at_end.callback(os.unlink, path)  # first: a closed connection tells that the name is free
        stop, stopping = os.pipe()
        os.set_blocking(stopping, False)
        signal.set_wakeup_fd(stopping)
        signal.signal(signal.SIGTERM, lambda *_: None)
        ghostty.load(library)
        daemon = Daemon(version, server, root, terminal, argv)
        clients_closed.callback(daemon.close_clients)
        daemon.serve(stop)


def _hang_up(root: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(root, signal.SIGHUP)
        if not any(os.waitpid(root, os.WNOHANG)[0] for _ in Deadline(_HANG_UP_GRACE).polls(0.02)):
            os.killpg(root, signal.SIGKILL)


class Client:
    def __init__(self, sock: socket.socket, dialect: Dialect, wants_output: bool) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.number = sock.fileno()
        self.decoder = frames.Decoder(dialect)
        self.unsent = bytearray()
        self.is_terminal = False
        self.wants_output = wants_output


class Daemon:
    """Acts as zmx of this `version`: 0.7.0, 1.0.1 or 1.0.2."""

    def __init__(
        self, version: str, server: socket.socket, root: int, pty: int, argv: tuple[str, ...]
    ) -> None:
        self._dialect = Dialect.OLD if version == "0.7.0" else Dialect.V1
        self._has_tail = version == "1.0.2"  # then only clients that subscribe get output
        self._server = server
        self._root, self._pty = root, pty
        self._command = os.fsencode(" ".join(argv))[:_INFO_TEXT]
        self._cwd = b""
        with contextlib.suppress(FileNotFoundError):
            self._cwd = os.getcwdb()[:_INFO_TEXT]
        self._created = int(time.time())
        self._terminal = Emulator(DEFAULT_SIZE, scrollback=_SCROLLBACK)
        self._clients: dict[int, Client] = {}
        self._leader: int | None = None  # a descriptor number, as in zmx
        self._queue = bytearray()
        self._labels: dict[bytes, bytes] = {}
        self._restores = False  # before 1.0, the first terminal gets no snapshot
        self._had_terminal = False
        self._attached = False  # whether a terminal was, at the top of the loop
        self._running = True
        os.set_blocking(pty, False)

    def serve(self, stop: int) -> None:
        """Run until the terminal closes, a client says Kill, or `stop` is readable."""
        pty, server = self._pty, self._server.fileno()
        while self._running:
            self._report_focus()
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
                    client = Client(self._server.accept()[0], self._dialect, not self._has_tail)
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

    def _report_focus(self) -> None:
        attached = any(client.is_terminal for client in self._clients.values())
        changed, self._attached = attached != self._attached, attached
        if changed and self._dialect is Dialect.V1 and self._terminal.mode(FOCUS_REPORTS):
            self._enqueue(b"\x1b[I" if attached else b"\x1b[O")

    def _read_terminal(self) -> None:
        try:
            data = os.read(self._pty, _READ)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._running = False
            return
        self._terminal.feed(data)
        if not (self._attached if self._dialect is Dialect.V1 else self._had_terminal):
            self._enqueue(rules.attribute_answers(data))
        self._broadcast(data, [each for each in self._clients.values() if each.wants_output])

    def _broadcast(self, output: bytes, clients: list[Client]) -> None:
        frame = frames.encode(self._dialect, (Tag.OUTPUT, output))
        for client in clients:
            self._append(client, frame)

    def _append(self, client: Client, frame: bytes) -> None:
        if len(client.unsent) > _MOST_UNSENT:
            self._close(client)
        else:
            client.unsent += frame

    def _write_terminal(self) -> None:
        try:
            while self._queue:
                del self._queue[: os.write(self._pty, self._queue)]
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
        self._append(client, frames.encode(self._dialect, (tag, payload)))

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
                if len(payload) == frames.WINDOW.size:
                    self._set_size(client, payload, first=tag == Tag.INIT)
            case Tag.TAIL if self._has_tail:
                client.wants_output = True
            case Tag.OUTPUT:  # `zmx print`, which reaches even clients that have not subscribed
                self._terminal.feed(payload)
                self._broadcast(payload, list(self._clients.values()))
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
            case Tag.WRITE if old and payload == bytes(4):  # the one that primes the snapshot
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

    def _set_size(self, client: Client, window: bytes, *, first: bool) -> None:
        """Handle Resize or, with `first`, Init, which also gets a snapshot."""
        old = self._dialect is Dialect.OLD
        rows, columns = frames.SIZE.unpack(window)
        if first and old and self._restores:
            self._reply(client, Tag.OUTPUT, self._terminal.snapshot())
        client.is_terminal |= first
        client.wants_output |= first
        if self._leader is None:
            self._lead(client)
        leads = self._leader == client.number and rows and columns
        if leads:
            self._terminal.resize((rows, columns))
            fcntl.ioctl(self._pty, termios.TIOCSWINSZ, window)
            self._restores |= first
            self._had_terminal |= first
        if first and not old:  # 1.0 lays the snapshot out for the new size, and asks for a repaint
            self._reply(client, Tag.OUTPUT, self._terminal.snapshot())
            with contextlib.suppress(OSError):
                if leads and (group := os.tcgetpgrp(self._pty)) > 0:
                    os.killpg(group, signal.SIGWINCH)

    def _info(self) -> bytes:
        command, cwd = self._command, self._cwd
        version = int(self._dialect is Dialect.V1)
        fields = (len(command), len(cwd), command, cwd, self._created, 0, 0, version)
        return frames.INFO.pack(len(self._clients) - 1, self._root, *fields)
