"""A point on the monotonic clock, passed down through every blocking call."""

import math
import time
from collections.abc import Iterator

from ._errors import InvalidArgument

TIMEOUT = 30.0
_LONGEST_WAIT = 86_400.0  # poll() overflows on longer ones, so waiters loop until `expired`


class Deadline:
    __slots__ = ("at", "timeout")

    def __init__(self, timeout: float | None) -> None:
        self.timeout = math.inf if timeout is None else timeout
        if math.isnan(self.timeout):
            raise InvalidArgument("a timeout is a number of seconds, or None for no limit")
        self.at = time.monotonic() + self.timeout

    def __str__(self) -> str:
        return f"{self.timeout:g} s"

    @property
    def left(self) -> float:
        return max(0.0, min(self.at - time.monotonic(), _LONGEST_WAIT))

    @property
    def expired(self) -> bool:
        return not time.monotonic() < self.at

    def cancel(self) -> None:
        self.at = -math.inf

    def within(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is sooner."""
        return Deadline(min(seconds, self.left))

    def at_least(self, seconds: float) -> "Deadline":
        """This deadline, or `seconds` from now if that is later."""
        return self if self.left >= seconds else Deadline(seconds)

    def polls(self, longest: float = 0.005) -> Iterator[None]:
        """Yield now, then after growing pauses: for states that have nothing to wait on."""
        pause = 0.00002
        yield
        while not self.expired:
            time.sleep(min(pause, self.left))
            pause = min(pause * 1.5, longest)
            yield
