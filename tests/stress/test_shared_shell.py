"""A person and two processes share one shell, and the processes are killed at random."""

import itertools
import json
import os
import random
import re
import shutil
import threading
import time
from collections import Counter

import pexpect
import pytest

from harness import eventually, shells

SECONDS = float(os.environ.get("ZMXSESSION_STRESS_SECONDS", "20"))
SEED = int(os.environ.get("ZMXSESSION_STRESS_SEED", "1"))

pytestmark = [pytest.mark.timeout(900), pytest.mark.one_dialect]

# Each job logs a name at both of its ends, so that half a job would show. Names are in capitals,
# and the person types none, so the echo of their keys can be told from a job's output.
CALLER = """
import json, random
from zmxsession import InputRefused, OutputLost, Result
session, dice = Session.connect(sys.argv[1]), random.Random(sys.argv[3])
journal = open(sys.argv[2], "a", buffering=1)
print(flush=True)
while True:
    name, code = "".join(dice.choices("DEFGHIJKLMNOPQRSTUVWXYZ", k=12)), dice.randrange(100)
    padding = "x" * dice.choice([1, 1, 1, 1, 1, 1, 5000, 40_000])
    work = dice.choice(["true", "true\\ntrue '('", "sleep 0.02"])
    print(json.dumps([name]), file=journal)
    began = time.time()
    try:
        result = session.run(
            f"echo {name} >>log; true {padding}; {work}; echo {name}; "
            f"echo {name}. >>log; sh -c 'exit {code}'"
        )
    except InputRefused:
        continue
    except OutputLost:  # which only a Ctrl-C may cause
        result = Result("", 130)
    outcome = [name, code, result.exit_code, result.output, began, time.time()]
    print(json.dumps(outcome), file=journal)
    time.sleep(dice.choice([0, 0, 0.01, 0.1]))
"""


class Typist:
    """What the person does. They check their work in the files, as they would on the screen."""

    def __init__(self, person, folder, dice):
        self.person, self.folder, self.dice = person, folder, dice
        self.submitted, self.interrupts, self.done = [], [], Counter()

    def type(self, text):
        for piece in self.dice.choice([[text], text]):
            self.person.types(piece)
            time.sleep(self.dice.choice([0, 0.001, 0.01]))

    def enter(self, number, text=""):
        self.submitted.append(name := f"p{number}")
        self.type(f"{text}echo {name} >>log")
        time.sleep(self.dice.choice([0, 0, 0.2]))
        self.type("\r")
        eventually(lambda: name in (self.folder / "log").read_text().split(), 30)

    def abandon(self, number, interrupt=False):
        self.type(f"echo draft{number} >>log")
        time.sleep(self.dice.choice([0.01, 0.3]))
        if interrupt:
            self.person.types("\x03")
            self.interrupts.append(time.time())
            time.sleep(0.2)
        self.enter(number, "\x01true \x05x; ")  # whatever is on the line becomes arguments

    def interrupt(self, number):
        self.abandon(number, interrupt=True)

    def edit(self, number):
        path = self.folder / f"note{number}"
        self.type(f"vim -u ./vimrc -n -i '' {path.name}\r")
        eventually((self.folder / f"{path.name}.open").exists, 30)
        time.sleep(0.2)
        self.type("ihello\x1b")
        time.sleep(0.2)
        self.type(":wq\r")
        assert eventually(lambda: path.exists() and path.read_text(), 30) == "hello\n"
        eventually((self.folder / f"{path.name}.closed").exists, 30)
        time.sleep(0.2)  # vim discards what is typed as it leaves

    def work(self, until):
        actions = [self.enter, self.abandon, self.interrupt]
        actions += [self.edit] * bool(shutil.which("vim"))
        for number in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()):
            action = self.dice.choice(actions)
            action(number)
            self.done[action.__name__] += 1
            time.sleep(self.dice.choice([0, 0.05, 0.3]))


ANSWERS = {"\x1b[0c": "\x1b[?62c", "\x1b[6n": "\x1b[1;1R"}
VIMRC = """
set nocompatible
autocmd VimEnter * call writefile([], expand('%') . '.open')
autocmd VimLeave * call writefile([], expand('%') . '.closed')
"""


@shells.each()
def test_a_person_and_two_dying_callers(argv, zmx_session, person, script, meanwhile, tmp_path):
    (tmp_path / "vimrc").write_text(VIMRC)
    shell = zmx_session(argv, cwd=tmp_path, extra_env={"EDITOR": None, "VISUAL": None})
    shell.run("echo ready; touch log")
    if shells.kind(argv) == "fish":  # or the person's Ctrl-E would accept an earlier job's line
        shell.run("set -g fish_autosuggestion_enabled 0")
    shell.wait_idle()  # a query that is under way when a terminal attaches may go unanswered
    human, over, dice = person(shell.name, sees=""), threading.Event(), random.Random(SEED)
    eventually(lambda: shell.size == (30, 100))
    journal, numbers, kills = tmp_path / "journal", itertools.count(), 0

    def watch():
        while not over.is_set():  # fish 4 waits for its terminal's answers
            query = human.terminal.expect_exact([*ANSWERS, pexpect.TIMEOUT], 0.05)
            human.types("".join(list(ANSWERS.values())[query : query + 1]))

    def caller():
        process = script(CALLER, shell.name, journal, f"{SEED} {next(numbers)}")
        process.stdout.readline()
        return process

    typist, watching = Typist(human, tmp_path, random.Random(SEED)), meanwhile(watch)
    callers = [caller(), caller()]
    if shells.kind(argv) in shells.EDITING:
        typing = meanwhile(typist.work, time.monotonic() + SECONDS)
    else:  # a plain shell loses keys while it takes a job, so there the person only watches
        typing = meanwhile(time.sleep, SECONDS)
    try:
        while not typing.done():
            time.sleep(dice.uniform(0.1, 1))
            assert [each.poll() for each in callers] == [None, None]
            callers.pop(dice.randrange(2)).kill()
            callers.append(caller())
            kills += 1
        for each in callers:
            each.kill()
        typing.result()
        assert shell.run("echo last", 30).output == "last\n"
    finally:
        over.set()
        watching.result()

    entries = list(map(json.loads, journal.read_text().splitlines()))
    returned = [entry for entry in entries if len(entry) > 1]
    ran = Counter((tmp_path / "log").read_text().split())
    jobs = {entry[0] for entry in entries}
    assert set(ran) <= jobs | {f"{name}." for name in jobs} | set(typist.submitted)
    assert set(ran.values()) == {1}
    cut_short = sum(ran[name] > ran[f"{name}."] for name in jobs)
    assert cut_short <= len(typist.interrupts)
    for name, code, exit_code, output, began, ended in returned:
        printed = "".join(re.findall("[D-Z]", re.sub(r"\^.|.*SIGINT.*", "", output)))
        if any(began - 1 < when < ended + 1 for when in typist.interrupts) and exit_code != code:
            keeps_last_code = shells.kind(argv) in ("zsh", "fish") and ran[name]
            assert exit_code in (1, 130) or (exit_code == 0 and keeps_last_code)
            assert printed in name
        else:
            assert (printed, exit_code, ran[f"{name}."]) == (name, code, 1), output
    assert not re.search("not found|Unknown command", shell.history())
    print(f"\n{len(returned)} calls returned, {kills} callers killed, person: {dict(typist.done)}")
    assert returned
