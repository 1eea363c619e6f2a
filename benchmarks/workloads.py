"""The work that peers can do too. Each yields a title, and a timing function for each contender."""

import contextlib
import functools
import gc
import os
import random
import resource
import statistics
import subprocess
import sys
import threading
import time

import psutil
from peers import (
    Bare,
    Builtin,
    Commands,
    ControlMode,
    Libtmux,
    OnScreen,
    Ours,
    Pexpect,
    Released,
    ReleasedOnScreen,
    Spawn,
    TuiTest,
    TunedPexpect,
    timed,
    unique,
)

import zmxsession

NAMES = {
    Ours: "zmxsession", Released: "zmxsession 0.1.0",
    Spawn: "spawn", Builtin: "built-in daemon", Bare: "bare socket",
    ControlMode: "tmux control mode", Libtmux: "libtmux", Commands: "zmx commands",
    TuiTest: "tui-test", OnScreen: "zmxsession", ReleasedOnScreen: "zmxsession 0.1.0",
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


def conversing(peer):
    return mean(lambda: timed(converse, peer))


def line():
    kinds = [kind for kind in NAMES if not issubclass(kind, OnScreen)]
    yield "Send a line and match the reply", each(kinds, ECHOER, conversing)


def seen():
    kinds = [OnScreen, ReleasedOnScreen, TuiTest, Libtmux]
    full = f"cat {text_file(2, True)}; {ECHOER}"
    yield (
        "Send a line and see it on the screen, with full scrollback",
        each(kinds, full, conversing),
    )
    alternate = "printf '\\033[?1049h'; " + ECHOER  # which never has scrollback
    yield "The same with no scrollback", each(kinds, alternate, conversing)


def flooding(megabytes, rich=False, before=""):
    return f"{before}echo ready; read x; cat {text_file(megabytes, rich)}; echo END-$$.; cat"


def to_the_end(peer):
    return timed(lambda: (peer.sendline("go"), peer.until(END)))


def flood():
    kinds = [Ours, Released, Spawn, Builtin, Bare, ControlMode, TuiTest, TunedPexpect]
    yield "Match a regular expression after 20 MB", each(kinds, flooding(20), to_the_end)
    yield "The same with colour and Chinese", each(kinds, flooding(20, True), to_the_end)
    yield "The same after 2 MB", each([Ours, Pexpect], flooding(2), to_the_end)


def scaling():
    sizes = {f"{n} MB": each([Ours], flooding(n), to_the_end)["zmxsession"] for n in (20, 200)}
    yield "Ten times the output", sizes
    for megabytes in (20, 200):
        work = f"to_the_end(stack.enter_context(started(Ours, {flooding(megabytes)!r})))"
        print(f"  memory added at {megabytes} MB: {in_fresh_process(work)}")


def in_fresh_process(work):
    """How much a statement adds to the peak memory of a process that has done nothing else."""
    source = f"""
import sys; sys.path += {sys.path!r}
from workloads import *
import zmxsession
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before = peak()
with contextlib.ExitStack() as stack: {work}
print(f"{{peak() - before:.0f}} MiB")
"""
    return subprocess.check_output(
        [sys.executable, "-c", "import re\n" + source], text=True
    ).strip()


def read_from_the_start(name, method):
    with zmxsession.Session.connect(name, since=0) as session:
        if method == "transcript":
            return session.transcript()
        end, kinds = session.position, [getattr(zmxsession, kind) for kind in method.split()]
        return next(event for event in session.events(*kinds) if event.position >= end)


def resume():
    ways = {
        "events of Output": "Output",
        "with Osc too": "Output Osc",
        "transcript()": "transcript",
    }
    with started(Ours, flooding(32, True)) as peer:
        to_the_end(peer)
        first = next(peer.session.events(zmxsession.Output, since=0))
        name, megabytes = (
            peer.session.name,
            (peer.session.position - first.position + len(first.data)) / 1e6,
        )
        yield (
            f"Connect, and read {megabytes:.1f} MB of colour and Chinese from the transcript",
            {
                title: functools.partial(timed, read_from_the_start, name, way)
                for title, way in ways.items()
            },
        )
        for title, way in ways.items():
            memory = in_fresh_process(f"read_from_the_start({name!r}, {way!r})")
            print(f"  memory added by {title}: {memory}")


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

    kinds = [Ours, Released, Spawn, Builtin, TuiTest, Libtmux, Commands, TunedPexpect]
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

    kinds = [Ours, Released, Builtin, Bare, ControlMode, TuiTest, Libtmux, Commands]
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
    yield (
        "Send 1 MiB",
        each([Ours, Spawn, Builtin, Libtmux, TuiTest, Commands, TunedPexpect], script, measure),
    )


def idle(count=1000):
    us = psutil.Process()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    Ours("cat").close()
    gc.collect()
    before = us.memory_info().rss
    peers = [Ours("echo ready; exec cat") for _ in range(count)]
    for peer in peers:
        peer.session.wait_for("ready")
    time.sleep(2)
    recorders = [psutil.Process(peer.session.pid).parent() for peer in peers]
    daemons = [recorder.parent() for recorder in recorders]

    def wakings():
        return sum(sum(process.num_ctx_switches()) for process in recorders + daemons)

    woken, began = wakings(), time.process_time()
    time.sleep(5)
    print(f"\n{count} idle sessions, for 5 s")
    print(f"  this process: {(time.process_time() - began) / 5:.3%} of a core")
    print(f"  wakings of recorders and daemons: {wakings() - woken}")
    print(f"  each handle: {(us.memory_info().rss - before) / count / 2**20:.2f} MiB")
    for kind, processes in (("recorder", recorders), ("daemon", daemons)):
        private = statistics.mean(process.memory_full_info().uss for process in processes)
        print(f"  each {kind}: {private / 2**20:.1f} MiB private")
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


ALL = (line, seen, flood, scaling, watched, resume, create, screen, send, idle, command)
