"""The far process. It runs each request in a thread of its own, on the ordinary library."""

import contextlib
import os
import signal
import threading
import time
from typing import Any

import psutil

from .._deadline import Deadline
from . import ssh
from .objects import Objects
from .pipe import BEAT, Pipe
from .request import Request

_PATIENCE = 300.0  # seconds of silence after which the caller is taken to be gone
_WIND_UP = 2.0  # for calls to put the terminal in order once their handles are closed


def serve(token: str, *predecessor: str) -> None:
    """Serve standard input and output until the link ends."""
    reading, writing = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if predecessor:
        _end_process(int(predecessor[0]), predecessor[1])
    pipe, objects = Pipe(reading, writing, _PATIENCE), Objects()

    def on_message(message: Any) -> None:
        match message:
            case (str(verb), key):
                threading.Thread(target=objects.close, args=(key, verb == "forget")).start()
            case (channel, request):
                threading.Thread(target=Request(objects, channel).answer, args=request).start()

    def show_life() -> None:
        if time.monotonic() > pipe.last_write + BEAT / 2:
            pipe.send(None)

    pipe.on_read = show_life
    signal.signal(signal.SIGTERM, lambda *_: pipe.close_write())
    pipe.open(on_message)
    pipe.write(ssh.greeting())
    pipe.pump(None)
    objects.close_all()
    deadline = Deadline(_WIND_UP)
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(deadline.left)
    os._exit(0)


def _end_process(pid: int, token: str) -> None:
    """End the far process of a link that went silent, so that it can do nothing late."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)

        def running() -> bool:  # a zombie has no command line
            return f"{ssh.MODULE} serve {token}" in " ".join(process.cmdline())

        for end in (process.terminate, process.kill):
            if running():
                end()
            if any(not running() for _ in Deadline(_WIND_UP + 1).polls()):
                return
