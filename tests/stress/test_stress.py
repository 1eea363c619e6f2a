"""Many sessions and threads under random faults. Run with `tox -e stress`."""

import contextlib
import gc
import itertools
import os
import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from harness import eventually, files_of, running, wire
from zmxsession import DeliveryUnknown, Gap, InputRefused, Output, Session, SessionExited, ZmxError

SESSIONS, THREADS = 200, 16
SECONDS = float(os.environ.get("ZMXSESSION_STRESS_SECONDS", "20"))
#: How often each comes.
FAULTS = {
    "detach": 10, "stop daemon": 10, "stop recorder": 10,
    "kill": 1, "kill daemon": 1, "kill recorder": 1,
}  # fmt: skip

pytestmark = pytest.mark.timeout(900)


class Target:
    """A session whose program copies its input to a file and to its output, and what became of each message."""

    def __init__(self, name, folder):
        self.path = folder / name
        self.session = Session.create(
            name, ["sh", "-c", 'stty raw -echo; echo ready; exec tee "$0"', self.path], timeout=120
        )
        self.session.expect("ready", 120)
        self.handles = [self.session, Session.connect(name, timeout=120)]
        self.daemon = wire.daemon_of(self.session)
        self.recorder = wire.recorder_of(self.session)
        self.outcomes = {}
        self.killed = self.detached = False

    def check(self):
        sent = {key for key, outcome in self.outcomes.items() if outcome == "sent"}
        if not self.killed:
            self.session.send("\n0 0 end\n")
            eventually(lambda: self.path.read_bytes().endswith(b"end\n"), 60)
        lines = self.path.read_text().split("\n")[1:] if self.path.exists() else []
        arrived = []
        for line in lines[: -1 if self.killed else -2]:
            thread, number, size, body = (line.split(" ") + [""] * 3)[:4]
            arrived.append(key := (int(thread), int(number)))
            whole = body == "abcdefghijklmnop"[key[0]] * int(size) + "."
            assert self.outcomes[key] != "refused"
            assert whole or (key not in sent and set(body) <= {"abcdefghijklmnop"[key[0]]})
        assert len(set(arrived)) == len(arrived), "a message came twice"
        assert self.killed or sent <= set(arrived), "a message was lost"
        for thread in range(THREADS):
            own = [number for sender, number in arrived if sender == thread]
            assert own == sorted(own), "messages came out of order"

    def check_output(self):
        """Old and new handles get the output in order and once, and all of it if none dropped."""
        self.session.wait_for("0 0 end", 120)
        whole = b"ready\n" + self.path.read_bytes()
        with Session.connect(self.session.name, timeout=120) as new:
            for handle in (*self.handles, new):
                stretches, end, position = [b""], handle.position, 0
                events = handle.events(Output, Gap, since=0, timeout=120)
                while position != end:
                    position = (event := next(events)).position
                    if isinstance(event, Gap):
                        stretches.append(b"")
                    else:
                        stretches[-1] += event.data
                at = 0
                for stretch in stretches:
                    at = whole.index(stretch, at) + len(stretch)
                assert self.detached or stretches == [whole], "output was lost"
                assert handle.screen(timeout=120).text == new.screen(timeout=120).text


def send_numbered(thread, targets, until):
    chance = random.Random(thread)
    for number in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()):
        target = chance.choice(targets[: chance.choice([4, SESSIONS])])
        size = chance.choices([10, 3000, 100_000], [90, 9, 1])[0]
        message = f"\n{thread} {number} {size} {'abcdefghijklmnop'[thread] * size}."
        try:
            chance.choice(target.handles).send(message, timeout=chance.choice([0.05, 10]))
            outcome = "sent"
        except (InputRefused, SessionExited):
            outcome = "refused"
        except DeliveryUnknown:
            outcome = "unknown"
        target.outcomes[thread, number] = outcome


def cause_faults(zmx, targets, until):
    chance, faults = random.Random(0), Counter()
    while time.monotonic() < until:
        (fault,) = chance.choices(list(FAULTS), FAULTS.values())
        target = chance.choice(
            targets[4:] if "kill" in fault else targets[: chance.choice([4, SESSIONS])]
        )
        if target.killed:
            continue
        faults[fault] += 1
        target.killed = "kill" in fault
        process = target.recorder if "recorder" in fault else target.daemon
        if fault == "detach":
            target.detached = True
            with contextlib.suppress(ZmxError):
                wire.detach_all(zmx, target.session.name)
        elif "stop" in fault:
            with wire.frozen(process):
                time.sleep(chance.uniform(0, 0.2))
        else:
            (target.session if fault == "kill" else process).kill()
        time.sleep(0.01)
    return faults


def test_numbered_messages_survive_random_faults(zmx, tmp_path):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    gc.collect()
    before = psutil.Process().num_fds(), threading.active_count()
    with ThreadPoolExecutor(THREADS) as pool:
        targets = list(pool.map(lambda n: Target(f"s{n}", tmp_path), range(SESSIONS)))
        until = time.monotonic() + SECONDS
        senders = [pool.submit(send_numbered, thread, targets, until) for thread in range(THREADS)]
        faults = cause_faults(zmx, targets, until)
        for sender in senders:
            sender.result()
        for target in targets:
            target.check()
            if not target.killed:
                target.check_output()
        list(pool.map(lambda target: target.session.kill(timeout=120), targets))
    for target in targets:
        for handle in target.handles:
            handle.close()
    outcomes = Counter(outcome for target in targets for outcome in target.outcomes.values())
    print(dict(faults), dict(outcomes))
    assert faults.keys() == FAULTS.keys()
    assert outcomes["sent"] > 10 * outcomes["unknown"]
    assert (psutil.Process().num_fds(), threading.active_count()) == before
    assert files_of(zmx) == []
    eventually(
        lambda: (
            not any(
                running(pid)
                for t in targets
                for pid in (t.session.pid, t.recorder.pid, t.daemon.pid)
            )
        )
    )


def test_32_processes_that_open_one_name_start_one_program(script, tmp_path):
    source = """
        print(flush=True)
        while not os.path.exists(sys.argv[1] + "/go"): time.sleep(0.001)
        session = Session.open("a", ["sh", "-c", 'echo >>"$0/starts"; echo ready; cat', sys.argv[1]], owner="me")
        session.wait_for("ready")
        print(session.created, session.pid)
    """
    processes = [script(source, tmp_path) for _ in range(32)]
    for process in processes:
        process.stdout.readline()
    (tmp_path / "go").touch()
    answers = [process.stdout.read().split() for process in processes]
    assert Counter(created for created, _ in answers) == {"True": 1, "False": 31}
    assert len({pid for _, pid in answers}) == 1
    assert (tmp_path / "starts").read_text() == "\n"
