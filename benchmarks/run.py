"""Times zmxsession on real zmx beside its peers: `tox -e bench -- [WORKLOAD ...]`."""

import os
import platform
import statistics
import subprocess
import sys
import tempfile

sys.path += [os.path.dirname(__file__), os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]

import features
import remote
import screens
import workloads
from peers import Libtmux, Released

import zmxsession
from harness import released

ROUNDS = 7


def compare(title, contenders):
    """Each contender gives seconds. They take turns, and each round gives a ratio to the first."""
    times = {name: [] for name in contenders}
    for number in range(ROUNDS):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            times[name].append(contenders[name]())
    print(f"\n{title}")
    first = next(iter(times.values()))
    for name, own in times.items():
        ratios = [theirs / ours for theirs, ours in zip(own, first, strict=True)]
        spread = f"{statistics.median(ratios):9.2f}×  ({min(ratios):.2f} to {max(ratios):.2f})"
        print(
            f"  {name:30}{statistics.median(own) * 1000:11.3f} ms{spread * (own is not first)}",
            flush=True,
        )


def main(chosen):
    every = {
        each.__name__: each for each in (*workloads.ALL, *features.ALL, *screens.ALL, *remote.ALL)
    }
    if not set(chosen) <= every.keys():
        sys.exit(f"choose from: {' '.join(every)}")
    with tempfile.TemporaryDirectory(prefix="zmx", dir="/tmp") as folder:
        os.environ.update(ZMX_DIR=folder, HOME=folder, TERM="xterm-256color", LC_ALL="C.UTF-8")
        for name in ("ZMX_SESSION", "ZMX_SESSION_PREFIX", "ZMXSESSION_BUILTIN", "TMUX"):
            os.environ.pop(name, None)
        os.chdir(folder)
        tmux = subprocess.check_output(["tmux", "-V"], text=True).strip()
        zmx, python = zmxsession.Zmx().probe().version, platform.python_version()
        print(f"zmx {zmx}, {tmux}, Python {python}, {os.cpu_count()} cores")
        print(f"Medians of {ROUNDS} rounds. A ratio above 1 is slower than the first row.")
        Released.package = released.load(released.FORMAT_1, f"{folder}/released")
        Libtmux.serve(folder)
        try:
            for name in chosen or every:
                for title, contenders in every[name]():
                    compare(title, contenders)
        finally:
            Libtmux.server.cmd("kill-server")
            for row in zmxsession.Zmx().list():
                with zmxsession.Session.connect(row.name) as session:
                    session.kill()


if __name__ == "__main__":
    main(sys.argv[1:])
