"""Joining the pages between wipes of the screen, without doubling what was only drawn again.

Any program may repeat the end of the last page, as a shell repeats its prompt after Ctrl-L. One
that wipes while it hides the cursor, or within a synchronized update, is redrawing, so it may also
repeat the rest with a few lines changed. Other repeats stay: the same command may have run twice.
"""

import bisect

_MOST_CHANGED = 4  # lines in a row, in a page that still counts as drawn again


class Pages:
    """The text so far. Every line of every page is in it, at least once."""

    def __init__(self) -> None:
        self._done: list[str] = []
        self._page: list[str] = []
        self._previous = ""  # the last page that had any text, whole
        self._rows = 0  # of the screen at the last wipe
        self._redraws = False

    def add(self, text: str) -> None:
        self._page.append(text)

    def turn(self, rows: int, redraws: bool) -> None:
        """Start a new page, as the screen is wiped. `redraws` is as described above."""
        page = self._take_page()
        if lines := page.rstrip("\n"):
            self._append(page[: len(lines) + 1])
        self._rows, self._redraws = rows, redraws

    def text(self) -> str:
        if page := self._take_page():
            self._append(page)
        return "".join(self._done)

    def _take_page(self) -> str:
        page, self._page = "".join(self._page), []
        return page.lstrip("\n") if self._rows else page

    def _append(self, page: str) -> None:
        previous, self._previous = self._previous, page
        shared = _overlap(previous, page, self._rows)
        new = page[shared:]
        if previous and not shared:
            last = self._done.pop()
            last += "\n" if last and last[-1] != "\n" else ""
            if self._redraws:
                shared = _repeated_start(previous, page)
                kept = _without_repeated_end(last, page[shared:], self._rows)
                moved, last = last.count("\n", len(kept)), kept
                new = _without_unchanged(page, shared, previous, moved)
            self._done.append(last)
        if new:
            self._done.append(new)


def _overlap(previous: str, page: str, rows: int) -> int:
    """How much of a page's start is all of the previous page, or its last few lines."""
    starts = [len(previous)]
    while len(starts) <= rows and starts[-1]:
        starts.append(previous.rfind("\n", 0, starts[-1] - 1) + 1)
    return next(len(previous) - at for at in (0, *starts[::-1]) if page.startswith(previous[at:]))


def _repeated_start(previous: str, page: str) -> int:
    """How much of a page's start, in whole lines, is anywhere in the previous page."""
    previous = f"\n{previous}\n"
    sizes = range(1, len(page) + 1)
    longest = bisect.bisect(sizes, False, key=lambda size: "\n" + page[:size] not in previous)
    return page.rfind("\n", 0, longest) + 1


def _without_repeated_end(text: str, following: str, rows: int) -> str:
    """A text, less the last lines that also end what follows it, such as an input box."""
    for line in reversed(following.removesuffix("\n").rsplit("\n", rows)):
        if not following or not (text == line + "\n" or text.endswith(f"\n{line}\n")):
            break
        text = text[: -len(line) - 1]
    return text


def _without_unchanged(page: str, start: int, previous: str, spared: int) -> str:
    """A page from `start` on, less the lines that stand where they stood in the previous one.

    Its last `spared` lines stay. So does all that follows a stretch of different lines, where the
    redraw may have ended.
    """
    lines, first = page.split("\n"), page.count("\n", 0, start)
    unchanged, last = set(), first - 1
    compared = lines[: len(lines) - max(spared + page.endswith("\n"), 1)]
    for at, (line, old) in enumerate(zip(compared, previous.split("\n"), strict=False)):
        if at >= first and line and line == old and at - last <= _MOST_CHANGED + 1:
            unchanged.add(last := at)
    return "\n".join(line for at, line in enumerate(lines[first:], first) if at not in unchanged)
