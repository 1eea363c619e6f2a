"""A lock that Ctrl-C cannot leave held."""

import _thread
import contextlib


class Lock(_thread.RLock):  # type: ignore[misc]
    """On Python 3.14, `with` skips `__exit__` if a signal follows an `__enter__` written in C.

    That is CPython's issue 148874. `__exit__` must stay in C, where no signal can get ahead of it.
    """

    def __enter__(self) -> None:  # type: ignore[override]
        try:
            self.acquire()
        except BaseException:
            with contextlib.suppress(RuntimeError):  # it struck while we were still waiting
                self.release()
            raise

    def comes_free(self, timeout: float) -> bool:
        """Whether nobody else holds the lock, now or within so many seconds."""
        try:
            return self.acquire(timeout=timeout)
        finally:
            try:  # noqa: SIM105 - no Python call may come first, in which Ctrl-C could strike
                self.release()
            except RuntimeError:
                pass  # we never had it
