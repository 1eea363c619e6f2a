"""A pool of botmux workers that is killed in the middle of long replies, and loses no line.

A worker saves each piece of a reply together with the position at which it ends, in one
transaction. After a restart it goes on from the last position that was saved.
"""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor

from zmxsession import Exited, Gap, State, botmux

CHATS = ["apples-01-chat", "pears-002-chat", "plums-003-chat"]
LINES = 30_000  # three times as many as the terminal's history holds

# Stands in for an agent's command-line tool. It reports its progress in hidden events.
AGENT = r"""
import base64, time

def report(kind):
    print(f"\x1b]777;botmux:{kind}:{base64.b64encode(b'{}').decode()}\a", end="", flush=True)

for number in range(1, int(input("> ")) + 1):
    print("line", number)
    if number % 1000 == 0:
        report("progress")
        time.sleep(0.02)
report("final")
"""


def sql(database, statement, *values):
    with contextlib.closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def relay(database, worker, position, after_each_piece=lambda: None):
    """Save what the program prints after `position`, until it ends."""
    for update in worker.updates(timeout=60):
        if isinstance(update, Gap):
            raise RuntimeError(f"{worker.session_id}: some output is no longer held")
        if isinstance(update, botmux.RunnerEvent | Exited):
            text = worker.session.transcript(position, update.position)
            position = update.position
            sql(database, "INSERT INTO pieces VALUES (?, ?, ?)", worker.session_id, position, text)
            after_each_piece()


def first_life(database):
    all_replying = threading.Barrier(len(CHATS), lambda: os.kill(os.getpid(), signal.SIGKILL), 60)

    def converse(chat):
        with botmux.Worker.start(chat, [sys.executable, "-c", AGENT]) as worker:
            worker.session.wait_for("> ")
            worker.submit(str(LINES))
            relay(database, worker, 0, all_replying.wait)

    with ThreadPoolExecutor(len(CHATS)) as pool:
        list(pool.map(converse, CHATS))


def second_life(database):
    def resume(chat):
        [(position,)] = sql(database, "SELECT max(position) FROM pieces WHERE chat = ?", chat)
        with botmux.Worker.reattach(chat, since=position or 0) as worker:
            relay(database, worker, position or 0)
            worker.close()

    # A program that has ended meanwhile still has its output.
    states = botmux.restore(CHATS)
    with ThreadPoolExecutor(len(CHATS)) as pool:
        list(pool.map(resume, [c for c in CHATS if states[c] in (State.ALIVE, State.EXITED)]))


def saved_lines(database, chat):
    pieces = sql(database, "SELECT text FROM pieces WHERE chat = ? ORDER BY position", chat)
    _prompt, *lines = "".join(text for (text,) in pieces).splitlines()
    return lines


def main():
    with tempfile.TemporaryDirectory() as folder:
        database = os.path.join(folder, "chats.db")
        sql(database, "CREATE TABLE pieces (chat, position, text)")
        subprocess.run([sys.executable, __file__, database])  # the first life, until it is killed
        before = {chat: len(saved_lines(database, chat)) for chat in CHATS}
        second_life(database)
        for chat in CHATS:
            assert saved_lines(database, chat) == [f"line {n}" for n in range(1, LINES + 1)]
            print(f"{chat}: killed after {before[chat]} lines; has all {LINES}, each once")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        first_life(sys.argv[1])
    else:
        main()
