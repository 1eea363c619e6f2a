"""The events ScreenAppended and ScreenReset: whether the history only grew, or was rewritten."""

import time

from .._deadline import Deadline
from .._events import ScreenAppended, ScreenReset
from .poller import Poller

_STALEST = 0.25  # how long a flood of output may keep screen events waiting
_QUIET_LOOK = 1.0  # for a resize, which prints nothing
_ANCHOR = 4096  # so much of the same text shows that a history is an older one without its top


class Growth:
    """Follows the history for one consumer, who has read the tape up to some offset."""

    def __init__(self, poller: Poller) -> None:
        self._poller = poller
        self._history: str | None = None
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
        history = poller.shared_history(deadline)
        gained = None if self._history is None else _appended(self._history, history)
        event: ScreenAppended | ScreenReset | None = None
        if gained is None:
            # Cut from this very history, so that the next ScreenAppended goes on from its end.
            rows = len(poller.screen(deadline).lines)
            lines = history.rsplit("\n", rows)[-rows:] if rows else []
            event = ScreenReset("\n".join(lines), position=position)
        elif gained:
            event = ScreenAppended(gained, position=position)
        self._history, self._size, self._offset, self._looked = (
            history,
            size,
            offset,
            time.monotonic(),
        )
        return event


def _appended(old: str, new: str) -> str | None:
    """What history gained, or None if it was rewritten. Full scrollback also loses its top."""
    if new.startswith(old):
        return new[len(old) :]
    kept = old[max(old.find(new[:_ANCHOR]), 0) :]
    return new[len(kept) :] if len(kept) >= _ANCHOR and new.startswith(kept) else None
