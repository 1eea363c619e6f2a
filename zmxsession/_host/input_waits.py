"""Whether the terminal's foreground job is waiting for input. Only Linux can tell.

The kernel names the function in which each thread sleeps, and lists the files of each epoll set.
It does not list those of a `select` or a `poll`, so a job that sleeps in one may or may not be
watching its terminal.
"""

import os
import re
import sys
from collections.abc import Iterator

AVAILABLE = sys.platform == "linux"

_GONE = (FileNotFoundError, ProcessLookupError)
_EPOLL = re.compile(rb"ep_poll|epoll")
_UNCLEAR = re.compile(rb"select|poll|signal_stop|^0$")  # "0" is all that another user is told
_WATCHED_FOR_INPUT = re.compile(rb"^tfd: *(\d+) events: *\w*[13579bdf] ", re.MULTILINE)


def watches(group: int, terminal: str) -> bool | None:
    """Whether a process of the group sleeps until `terminal` has input; None if one may."""
    answer: bool | None = False
    try:
        for pid in _members(group, group):
            for sleep in set(_of_each_thread(pid, "wchan", sleeping=True)):
                if _EPOLL.search(sleep):
                    if not {terminal, "/dev/tty"}.isdisjoint(_epolled_files(pid)):
                        return True
                elif _UNCLEAR.search(sleep):
                    answer = None
    except (*_GONE, PermissionError):
        return None
    return answer


def _read(path: str) -> bytes:
    with open(path, "rb", 0) as file:
        return file.read()


def _of_each_thread(pid: int, name: str, *, sleeping: bool = False) -> Iterator[bytes]:
    for thread in os.listdir(f"/proc/{pid}/task"):
        folder = f"/proc/{pid}/task/{thread}"
        try:
            data = _read(f"{folder}/{name}")
            if not (sleeping and data == b"0" and b") R " in _read(f"{folder}/stat")):
                yield data
        except _GONE:
            continue


def _members(group: int, pid: int) -> Iterator[int]:
    """The group's leader, and those of its descendants that are in the group."""
    if os.getpgid(pid) == group:
        yield pid
        for child in b" ".join(_of_each_thread(pid, "children")).split():
            yield from _members(group, int(child))


def _epolled_files(pid: int) -> Iterator[str]:
    files = {}
    for descriptor in os.listdir(f"/proc/{pid}/fd"):
        try:
            files[descriptor] = os.readlink(f"/proc/{pid}/fd/{descriptor}")
        except _GONE:
            continue
    for descriptor, path in files.items():
        if path == "anon_inode:[eventpoll]":
            for watched in _WATCHED_FOR_INPUT.findall(_read(f"/proc/{pid}/fdinfo/{descriptor}")):
                yield files.get(watched.decode(), "")
