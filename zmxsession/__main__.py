"""The command's process, which spends more time on starting and ending than on its work."""

import atexit
import gc
import os

_COLLECT_AFTER = 50_000  # new objects; importing makes many, and no garbage


def start() -> None:
    gc.set_threshold(_COLLECT_AFTER)
    codes: list[int] = []
    # Python would free every module before it exits. Being registered first, this runs last.
    atexit.register(lambda: codes and os._exit(codes[0]))
    from ._cli import main

    try:
        main(prog_name="zmxsession")
    except SystemExit as leaving:
        codes.append(int(leaving.code or 0))


if __name__ == "__main__":
    start()
