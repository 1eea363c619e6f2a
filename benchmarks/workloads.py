"""The work that peers can do too. Each yields a title, and a timing function for each contender."""

import contextlib
import functools
import gc
import os
import random
import subprocess
import sys
import threading
import time
import tracemalloc

import psutil
from peers import (
    Bare,
    Builtin,
    Commands,
    ControlMode,
    Libtmux,
    Ours,
    Pexpect,
    Released,
    Spawn,
    TunedPexpect,
    timed,
    unique,
)

NAMES = {
    Ours: "zmxsession", Released: "zmxsession 0.1.0",
    Spawn: "spawn", Builtin: "built-in daemon", Bare: "bare socket",
    ControlMode: "tmux control mode", Libtmux: "libtmux", Commands: "zmx commands",
    TunedPexpect: "pexpect, tuned", Pexpect: "pexpect, as shipped",
}  # fmt: skip
ECHOER = "stty -echo; echo ready; exec cat"
END = r"END-(\d+)\."


@functools.cache
def text_file(megabytes, rich):
    """Lines of random words; `rich` ones have colour and Chinese too."""
    chance = random.Random(megabytes)
    words = ["error", "42", "build", "src/main.c", "Elapsed", "ok", "0x7f3a", "compiling"]
    words += ["\x1b[32m通过\x1b[0m", "\x1b[1;31mfail\x1b[0m", "你好世界"] * rich
    lines = (" ".join(chance.choices(words, k=chance.randint(3, 14))) + "\n" for _ in range(4000))
    block = "".join(lines).encode()
    with open(path := f"text-{megabytes}-{rich}", "wb") as file:
        file.writelines([block] * round(megabytes * 1e6 / len(block)))
    return path


@contextlib.contextmanager
def started(kind, script):
    with contextlib.closing(kind(script)) as peer:
        if kind not in (Bare, ControlMode):  # these wait by themselves, before they connect
            peer.until("ready")
        yield peer


def each(kinds, script, measure):
    def contender(kind):
        with started(kind, script) as peer:
            return measure(peer)

    return {NAMES[kind]: functools.partial(contender, kind) for kind in kinds}


def mean(step, seconds=0.25):
    """The mean of what `step` gives, after a first call to warm up."""
    step()
    times, until = [], time.monotonic() + seconds
    while time.monotonic() < until or len(times) < 3:
        times.append(step())
    return sum(times) / len(times)


def converse(peer):
    peer.sendline(word := unique())
    peer.until(word)


def line():
    yield (
        "Send a line and match the reply",
        each(NAMES, ECHOER, lambda peer: mean(lambda: timed(converse, peer))),
    )


def flooding(megabytes, rich=False, before=""):
    return f"{before}echo ready; read x; cat {text_file(megabytes, rich)}; echo END-$$.; cat"


def to_the_end(peer):
    return timed(lambda: (peer.sendline("go"), peer.until(END)))


def flood():
    kinds = [Ours, Released, Spawn, Builtin, Bare, ControlMode, TunedPexpect]
    yield "Match a regular expression after 20 MB", each(kinds, flooding(20), to_the_end)
    yield "The same with colour and Chinese", each(kinds, flooding(20, True), to_the_end)
    yield "The same after 2 MB", each([Ours, Pexpect], flooding(2), to_the_end)


def scaling():
    sizes = {f"{n} MB": each([Ours], flooding(n), to_the_end)["zmxsession"] for n in (20, 200)}
    yield "Ten times the output", sizes
    for name, contender in sizes.items():
        tracemalloc.start()
        contender()
        print(f"  peak memory at {name}: {tracemalloc.get_traced_memory()[1] / 2**20:.1f} MiB")
        tracemalloc.stop()


def watched():
    def with_watcher(peer):
        watcher = threading.Thread(target=peer.session.wait_for, args=("END-", None))
        watcher.start()
        seconds = to_the_end(peer)
        watcher.join()
        return seconds

    script = flooding(20, before=f"cat {text_file(2, False)}; ")
    ways = {"alone": to_the_end, "watched": with_watcher}
    yield (
        "20 MB while a thread watches the screen, with full scrollback",
        {name: each([Ours], script, way)["zmxsession"] for name, way in ways.items()},
    )


def create():
    def first_output(kind):
        time.sleep(0.02)  # lets the last session finish leaving
        began = time.perf_counter()
        with started(kind, "echo ready; exec cat"):
            return time.perf_counter() - began

    kinds = [Ours, Released, Spawn, Builtin, Libtmux, Commands, TunedPexpect]
    contenders = {
        NAMES[kind]: functools.partial(mean, functools.partial(first_output, kind))
        for kind in kinds
    }

    def through_its_api():
        began = time.perf_counter()
        session = Libtmux.server.new_session(
            unique(), window_command="echo ready; exec cat", x=120, y=24
        )
        pane = session.active_pane
        while "ready" not in pane.capture_pane():
            pass
        seconds = time.perf_counter() - began
        session.kill()
        return seconds

    yield (
        "Create, to first output",
        contenders | {"libtmux, new_session()": lambda: mean(through_its_api)},
    )


def screen():
    def after_output(peer):
        converse(peer)
        return timed(peer.screen)

    kinds = [Ours, Released, Builtin, Bare, ControlMode, Libtmux, Commands]
    yield (
        "Read an unchanged screen",
        each(kinds, ECHOER, lambda peer: mean(lambda: timed(peer.screen))),
    )
    # Fifty lines each, so that a fast peer does not pile up a longer history than a slow one.
    fifty = lambda peer: sum(after_output(peer) for _ in range(50)) / 50  # noqa: E731
    yield "Read the screen after new output, with a short history", each(kinds, ECHOER, fifty)
    full = f"cat {text_file(2, True)}; {ECHOER}"
    yield (
        "The same with full scrollback",
        each(kinds, full, lambda peer: mean(lambda: after_output(peer))),
    )


def send():
    data = random.Random(0).randbytes(1 << 19).hex().encode()
    script = f"stty raw -echo; echo ready; head -c {len(data)} >/dev/null; echo done; cat"
    measure = lambda peer: timed(lambda: (peer.send(data), peer.until("done")))  # noqa: E731
    yield "Send 1 MiB", each([Ours, Spawn, Builtin, Commands, TunedPexpect], script, measure)


def idle():
    us = psutil.Process()
    Ours("cat").close()
    gc.collect()
    before = us.memory_info().rss
    peers = [Ours("echo ready; exec cat") for _ in range(200)]
    for peer in peers:
        peer.session.wait_for("ready")
    time.sleep(1)
    launchers = [psutil.Process(peer.session.pid).parent() for peer in peers]
    began = time.process_time()
    time.sleep(5)
    print("\n200 idle sessions")
    print(f"  processor: {(time.process_time() - began) / 5:.3%} of a core")
    print(f"  each handle: {(us.memory_info().rss - before) / 200 / 2**20:.2f} MiB")
    private = max(launcher.memory_full_info().uss for launcher in launchers)
    print(f"  each launcher: {private / 2**20:.1f} MiB private")
    for peer in peers:
        peer.close()
    return ()


def command():
    def seconds(*words):
        run = functools.partial(subprocess.run, words, stdout=subprocess.DEVNULL, check=True)
        return lambda: mean(lambda: timed(run))

    program = os.path.join(os.path.dirname(sys.executable), "zmxsession")
    with started(Ours, "echo ready; exec sh") as peer:
        name = peer.session.name
        yield (
            "A command",
            {
                "import click, attrs": seconds(sys.executable, "-c", "import click, attrs"),
                "zmxsession screen": seconds(program, "screen", name),
                "zmxsession list": seconds(program, "list"),
                "zmxsession send": seconds(program, "send", name, "--enter", ":"),
                "zmxsession run": seconds(program, "run", name, ":"),
            },
        )


ALL = (line, flood, scaling, watched, create, screen, send, idle, command)
