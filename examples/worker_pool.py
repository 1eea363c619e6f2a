"""A pool of botmux worker threads that is killed in mid-conversation, and restored."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from zmxsession import State, botmux

CONVERSATIONS = ["apples-01-chat", "pears-002-chat", "plums-003-chat"]
# Stands in for an agent's command-line tool, whose memory is what must survive.
AGENT = [sys.executable, "-c", "heard = []\nwhile True: heard += [input('> ')]; print(heard)"]


def first_life():
    all_asked = threading.Barrier(len(CONVERSATIONS), lambda: os.kill(os.getpid(), signal.SIGKILL))

    def converse(session_id):
        worker = botmux.Worker.start(session_id, AGENT)
        worker.session.wait_for("> ")
        worker.submit(f"I am {session_id}")
        all_asked.wait(timeout=60)

    with ThreadPoolExecutor(len(CONVERSATIONS)) as pool:
        list(pool.map(converse, CONVERSATIONS))


def resume(session_id):
    worker = botmux.Worker.reattach(session_id)
    worker.submit("still there?")
    worker.session.wait_for("'still there?']\n> ")
    reply = worker.settle().lines[-2]
    worker.close()
    return reply


if sys.argv[1:] == ["first-life"]:
    first_life()
else:
    subprocess.run([sys.executable, __file__, "first-life"])
    alive = [each for each, state in botmux.restore(CONVERSATIONS).items() if state is State.ALIVE]
    with ThreadPoolExecutor() as pool:
        print(*pool.map(resume, alive), sep="\n")
