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
