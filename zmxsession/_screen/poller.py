"""The history poller: keeps the screen, with the daemon as the only authority.

It has no thread. Whoever wants the screen makes the capture, or shares the one under way, so
nothing is captured that nobody wants.
"""

import contextlib
import time
from collections.abc import Iterator

from .._daemon.connection import LinkLost
from .._deadline import Deadline
from .._errors import SessionExited
from .._host.device import Device
from .._output.reader import Reader, Reply
from .._protocol import frames
from .._protocol.frames import DEFAULT_SIZE, Dialect
from .._values import Screen, Size
from . import screens

_HOT = 0.25  # how long a capture is trusted without a word from the daemon
_COLD = 1.5
_REST = 4  # after a capture, the daemon gets this many times as long for other work
_FLOOD_REST = 12
_FLOOD = 4096  # so much output between two captures, and more during the second
_RECENT = 8192


class Capture:
    """One request for the screen, with the plain history of the same moment if it was wanted."""

    def __init__(self, replies: list[Reply], size: Size, began: float = 0.0) -> None:
        self.replies = replies
        self.size = size
        self.began = self.confirmed = began
        self.screen: Screen | None = None
        self.vt = b""
        self.history: bytes | None = None


class Poller:
    """Its state is guarded by the reader's lock."""

    def __init__(self, reader: Reader, device: Device) -> None:
        self._reader = reader
        self._device = device
        self._capture: Capture | None = None
        self.last_screen: Screen | None = None
        self._size = DEFAULT_SIZE
        self._watch_after = 0.0  # when a watcher may capture again
        self._ask_after = 0.0  # when anybody may
        self._settled = 0  # the offset when the last capture was read
        self._stagger = 0.7 + 0.3 * (device.root * 0.618 % 1)

    def size(self) -> Size:
        if self._reader.record:
            return self._reader.record.size
        if not self._reader.over:
            self._size = self._device.size() or self._size
        return self._size

    def assume_size(self, size: Size) -> None:
        """The size to go by if the device cannot be inspected."""
        self._size = size

    def history(self, format: str, deadline: Deadline) -> bytes:
        try:
            return self._reader.request(frames.history_request(format), deadline)
        except SessionExited:
            return self._final(deadline).get(format) or b""

    def screen(self, deadline: Deadline, *, since: float = 0.0) -> Screen:
        screen = self.capture(deadline, since=since).screen
        assert screen
        return screen

    def capture(self, deadline: Deadline, *, since: float = 0.0, history: bool = False) -> Capture:
        """A capture of all the output so far, which began after `since`."""
        try:
            while True:
                with contextlib.suppress(LinkLost):
                    if capture := self._try_capture(deadline, since, history):
                        return capture
        except SessionExited:
            fields = self._final(deadline)
            capture = Capture([], self.size())
            capture.vt, capture.history = fields.get("screen", fields["vt"]), fields["plain"]
            recent = self._reader.recent(self._reader.output.end, _RECENT)
            exact = "screen" in fields
            capture.screen = screens.parse(capture.vt, capture.size, exact=exact, recent=recent)
            self.last_screen = capture.screen
            return capture

    def watch(self, deadline: Deadline) -> Iterator[Screen]:
        """The screen now, and whenever it may have changed, up to the deadline or the end."""
        changed = time.monotonic()
        while True:
            offset, over = self._reader.output.end, self._reader.over
            yield self.screen(deadline.at_least(_HOT))
            if over or deadline.expired:
                return
            if self._reader.wait_for_output(offset, deadline.within(self.check_interval(changed))):
                changed = time.monotonic()
            self.rest(deadline)

    def check_interval(self, changed: float) -> float:
        """How long a watcher may go without a look, which catches what prints nothing."""
        return min(max(time.monotonic() - changed, _HOT), _COLD) * self._stagger

    def rest(self, deadline: Deadline) -> None:
        """Wait until a watcher may capture again."""
        self._rest(self._watch_after, deadline)

    def rest_left(self) -> float:
        return max(0.0, self._watch_after - time.monotonic())

    def _rest(self, until: float, deadline: Deadline) -> None:
        if (left := until - time.monotonic()) > 0:
            time.sleep(min(left, deadline.left, _COLD))

    def _final(self, deadline: Deadline) -> dict[str, bytes]:
        fields = self._reader.final(deadline).fields
        if "html" not in fields:
            raise SessionExited("the program ended, but its daemon did not give the final history")
        return fields

    def _try_capture(self, deadline: Deadline, since: float, history: bool) -> Capture | None:
        reader = self._reader
        reader.check()
        offset, size = reader.output.end, self.size()

        def suits(capture: Capture) -> bool:
            whole = len(capture.replies) > history
            return whole and capture.began >= since and capture.size == size

        last = self._capture
        if last and last.screen and suits(last) and last.replies[0].offset >= offset:
            if time.monotonic() - last.confirmed < _HOT:
                return last
            if self._device.path:  # else a resize would go unseen
                reader.ping(deadline)
                last.confirmed = time.monotonic()
                return None
        self._rest(self._ask_after, deadline.within(deadline.left / 2))
        reader.await_link(deadline)
        with reader.lock:
            capture = self._capture
            if capture is None or capture.screen or capture.replies[-1].lost:
                requests = [frames.screen_request(reader.dialect)]
                requests += [frames.history_request("plain")] * history
                began = time.monotonic()
                if not (replies := reader.try_post(*requests)):
                    return None
                capture = self._capture = Capture(replies, size, began)
        reader.result(capture.replies[-1], deadline)
        self._settle(capture, offset)
        return capture if suits(capture) and capture.replies[0].offset >= offset else None

    def _settle(self, capture: Capture, offset: int) -> None:
        """Read the replies, and rest in proportion to what they cost."""
        reader, reply = self._reader, capture.replies[0]
        with reader.lock:
            if capture.screen:
                return
            now = time.monotonic()
            cost = min(now - capture.began, 0.1)
            flooded = reader.output.end > max(offset, self._settled + _FLOOD)
            self._settled = reader.output.end
            self._watch_after = now + cost * (_FLOOD_REST if flooded else _REST)
            self._ask_after = self._watch_after if flooded else 0.0
            capture.vt = reply.payload or b""
            capture.history = capture.replies[1].payload if len(capture.replies) > 1 else None
            self.last_screen = capture.screen = screens.parse(
                capture.vt,
                capture.size,
                exact=reader.dialect is Dialect.V1,
                recent=reader.recent(reply.offset, _RECENT),
            )
