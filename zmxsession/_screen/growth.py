"""The events ScreenAppended and ScreenReset: whether the history only grew, or was rewritten."""

import heapq
import time

from .._deadline import Deadline
from .._events import ScreenAppended, ScreenReset
from .._output.tape import Tape
from .poller import Poller

_STALEST = 0.25  # how long a flood of output may keep screen events waiting
_QUIET_LOOK = 1.0  # for a resize, which prints nothing
_ANCHOR = 4096  # so much of the same text shows that a history is an older one without its top
_FITS_TRIED = 8


class Growth:
    """Follows the history for one consumer, who has read the tape up to some offset."""

    def __init__(self, poller: Poller, tape: Tape) -> None:
        self._poller, self._tape = poller, tape
        self._history: str | None = None
        self._history_end = 0  # the offset that it is of
        self._size = (0, 0)
        self._offset = 0  # where the consumer was at the last look
        self._looked = 0.0

    def start_again(self) -> None:
        self._history = None

    def due(self, offset: int, *, behind: bool, over: bool) -> float:
        """In how many seconds to `look`. `behind`: the consumer has more output to read."""
        since = time.monotonic() - self._looked
        if self._history is None:
            return 0
        if self._offset >= offset:
            return float("inf") if over else _QUIET_LOOK - since
        if over:
            return float("inf") if behind else 0
        return max(self._poller.history_pause(), _STALEST - since if behind else 0)

    def look(
        self, offset: int, position: int, deadline: Deadline
    ) -> ScreenAppended | ScreenReset | None:
        poller, deadline = self._poller, deadline.at_least(_STALEST)
        if (size := poller.size()) != self._size:
            poller.forget_history()
        end, history = poller.shared_history(deadline)
        gained = None
        if self._history is not None:
            line_feeds = self._tape.recent(end, end - self._history_end).count(b"\n")
            gained = _appended(self._history, history, line_feeds)
        event: ScreenAppended | ScreenReset | None = None
        if gained is None:
            # Cut from this very history, so that the next ScreenAppended goes on from its end.
            rows = len(poller.screen(deadline).lines)
            lines = history.rsplit("\n", rows)[-rows:] if rows else []
            event = ScreenReset("\n".join(lines), position=position)
        elif gained:
            event = ScreenAppended(gained, position=position)
        self._history, self._history_end, self._size, self._offset = history, end, size, offset
        self._looked = time.monotonic()
        return event


def _appended(old: str, new: str, line_feeds: int) -> str | None:
    """What history gained, or None if it was rewritten. Full scrollback also loses its top.

    Text that repeats itself fits in many places, so the `line_feeds` that were printed choose one.
    A fit that explains few of them is by chance: the true one has scrolled away.
    """
    top, tops, at = new[:_ANCHOR], [0], 0
    while len(top) == _ANCHOR and (at := old.find(top, at + 1)) > 0:
        tops.append(at)
    likeliest = len(old) - len(new.rsplit("\n", line_feeds)[0])
    for at in (*heapq.nsmallest(_FITS_TRIED, tops, key=lambda at: abs(at - likeliest)), 0):
        gained = new[len(old) - at :]
        if new.startswith(old[at:]) and (at == 0 or 2 * gained.count("\n") >= line_feeds):
            return gained
    return None
