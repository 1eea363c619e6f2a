"""`Session`: the blocking facade. The work is done in the folders below it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from signal import NSIG
from typing import TYPE_CHECKING, Literal, Self, Unpack

from ._daemon.connection import Connection
from ._daemon.locate import locate
from ._deadline import TIMEOUT, Deadline
from ._errors import (
    InvalidArgument,
    SessionExists,
    SessionExited,
    SessionNotFound,
    SessionUnreachable,
    WaitTimeout,
)
from ._host import processes
from ._host.record import Record
from ._host.store import Store
from ._input import keys
from ._input.payload import encode
from ._output.matching import Pattern, Patterns, as_tuple
from ._output.tape import check_position
from ._protocol import labels as label_rules
from ._protocol.frames import DEFAULT_SIZE, FORMATS, Tag
from ._shortages import explains_shortages
from ._values import ExitStatus, Match, Size
from ._wiring import Wiring
from ._zmx import Zmx, on_its_host

if TYPE_CHECKING:
    from ._daemon.program import Argument, Startup
    from ._dialogue.job import Job
    from ._dialogue.result import Result
    from ._events import Gap, Output, Resized
    from ._follow import Events
    from ._input.mouse import Target
    from ._output.stream import Stream
    from ._protocol.marks import JobRecord
    from ._screen.screen import Screen
    from ._screen.styles import Style

Timeout = float | None

_START_WAIT = 1.0  # for an accepted command to begin, however little of the timeout is left
_KEEP = 32 << 20


@explains_shortages
class Session(Wiring):
    """A handle on one session, from `create`, `connect` or `open`. Every method is thread-safe.

    Each `timeout` is in seconds, and None means no limit. A timeout never stops the program, and
    neither does closing the handle.

    Any call that needs the daemon raises `WaitTimeout` if the daemon does not answer in time,
    `SessionUnreachable` if the handle is closed, and `SessionExited` if it needs a program that has
    ended. A bad value raises `InvalidArgument`, and a wrong type that or `TypeError`.

    Attributes:
        name: The session's name.
        created: Whether this handle started the program.
        owner: The owner that the session was created with, or None.
        pid: The program's PID. In a session that plain zmx made, the terminal's first process.
    """

    def __init__(
        self, store: Store, source: Connection | Record, *, created_at: Size | None = None
    ) -> None:
        self.name = store.name
        self.created = created_at is not None
        self.owner = source.labels.get(label_rules.OWNER)
        self.pid = (
            source.pid
            if isinstance(source, Record)
            else label_rules.program_pid(source.labels, source.info.root)
        )
        super().__init__(store, source, self.pid, created_at)

    def __repr__(self) -> str:
        return f"<Session {self.name!r} pid={self.pid}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @classmethod
    @on_its_host
    def create(
        cls,
        name: str,
        argv: Sequence[Argument],
        *,
        cwd: Argument | None = None,
        env: Mapping[str, str] | None = None,
        extra_env: Mapping[str, str | None] | None = None,
        size: Size = DEFAULT_SIZE,
        owner: str | None = None,
        labels: Mapping[str, str] | None = None,
        startup: Startup | None = None,
        keep: int = _KEEP,
        zmx: Zmx | None = None,
        timeout: Timeout = TIMEOUT,
    ) -> Self:
        """Start a program in a new session, and return a handle that reads from its first byte.

        Args:
            name: The session's name. A finished session of that name is replaced.
            argv: The program and its arguments. No shell reads them.
            cwd: The program's directory. By default it is yours.
            env: The program's whole environment. By default it is yours, without the variables that
                describe your terminal.
            extra_env: Variables to add to that. A value of None removes one.
            size: The terminal's rows and columns.
            owner: An identity that `connect` and `open` can check.
            labels: Keys and values that listings show.
            startup: Rarely needed choices; see `Startup`.
            keep: How many bytes of output the transcript keeps on disk. With 0, it keeps none.
            zmx: Where the session lives. By default, a new `Zmx()`.
            timeout: How long to wait for the program to start.

        Raises:
            SessionExists: A live session has this name.
            LaunchFailed: The program could not be started.
            ZmxUnavailable: zmx is missing or too old, or the socket directory cannot be used.
            UnsupportedDaemon: The new daemon failed the check of its input, output or size.
            SessionUnreachable: A daemon that does not answer has this name.
        """
        from ._daemon.launch import launch
        from ._daemon.program import Program, Startup, environment
        from ._screen.ghostty import library_path

        deadline, zmx = Deadline(timeout), zmx or Zmx()
        store = zmx._store(name)
        is_chosen = zmx.socket_dir_source in ("socket_dir", "ZMX_DIR")
        variables = environment(env, extra_env, zmx.socket_dir if is_chosen else None)
        program = Program(
            argv, cwd, variables, size, owner, labels or {}, startup or Startup(), keep
        )
        version, daemon, daemon_env = zmx._daemon(timeout, variables)
        with launch(
            store, daemon, daemon_env, program, deadline, version=version, library=library_path()
        ) as (connection, on_failure):
            session = cls(store, connection, created_at=program.size)
            on_failure.callback(session.close)
        return session

    @classmethod
    @on_its_host
    def connect(
        cls,
        name: str,
        *,
        owner: str | None = None,
        since: int | None = None,
        zmx: Zmx | None = None,
        timeout: Timeout = TIMEOUT,
    ) -> Self:
        """Join a session, live or finished. This never creates one.

        Args:
            name: The session's name.
            owner: If given, the session must have been created with this owner.
            since: The position after which `expect` and `events` start. 0 is the beginning of the
                output. By default they start now.
            zmx: Where the session lives. By default, a new `Zmx()`.
            timeout: How long to wait for the daemon.

        Raises:
            SessionNotFound: No session has this name.
            NotOwner: The session has another owner or none, or is another user's.
            SessionUnreachable: The daemon did not answer.
            UnsupportedDaemon: The daemon or the exit record is of a version that cannot be used.
            ZmxUnavailable: The socket directory cannot be used.
        """
        label_rules.check_owner(owner)
        store, deadline = (zmx or Zmx())._store(name), Deadline(timeout)
        return cls(store, locate(store, owner, deadline))._starting_at(since, deadline)

    @classmethod
    @on_its_host
    def open(
        cls,
        name: str,
        argv: Sequence[Argument],
        *,
        cwd: Argument | None = None,
        env: Mapping[str, str] | None = None,
        extra_env: Mapping[str, str | None] | None = None,
        size: Size = DEFAULT_SIZE,
        owner: str | None = None,
        labels: Mapping[str, str] | None = None,
        startup: Startup | None = None,
        keep: int = _KEEP,
        since: int | None = None,
        zmx: Zmx | None = None,
        timeout: Timeout = TIMEOUT,
    ) -> Self:
        """Join the live session called `name`, whatever it runs, or else create it.

        The handle's `created` says which happened. `argv`, `cwd`, `env`, `extra_env`, `size`,
        `labels`, `startup` and `keep` count only when creating. `owner`, `since`, `zmx` and
        `timeout` count for both, so a position from the session that was replaced gives a `Gap`.
        See `create` and `connect` for their meanings and for the errors, of which `SessionExists`
        and `SessionNotFound` cannot occur here.
        """
        label_rules.check_owner(owner)
        check_position(0 if since is None else since)  # before anything is created
        deadline, zmx = Deadline(timeout), zmx or Zmx()
        store = zmx._store(name)
        for _ in deadline.polls():  # the session can appear or end between the two attempts
            with contextlib.suppress(SessionNotFound):
                found = locate(store, owner, deadline, finished=False)
                return cls(store, found)._starting_at(since, deadline)
            with contextlib.suppress(SessionExists):
                return cls.create(
                    name, argv, cwd=cwd, env=env, extra_env=extra_env, size=size, owner=owner,
                    labels=labels, startup=startup, keep=keep, zmx=zmx, timeout=deadline.left,
                )._starting_at(since, deadline)  # fmt: skip
        raise SessionUnreachable(f"session {name!r} kept appearing and ending for {deadline}")

    def close(self) -> None:
        """Let go of the session, and end any blocking call on this handle. The program lives on."""
        self._stop()

    def kill(self, *, timeout: Timeout = TIMEOUT) -> None:
        """End the session's processes, and delete its transcript and its exit record.

        It returns when the name is free, and works on a closed handle too. Raises
        `SessionUnreachable` if the daemon does not answer within `timeout`.
        """
        from ._daemon import control

        reader, deadline = self._reader, Deadline(timeout)
        ended = reader.ended or time.time()
        control.kill(self._store, reader.identity, reader.proof, ended, deadline)
        reader.wait(lambda: reader.over, deadline)

    def signal(self, number: int) -> None:
        """Send the signal with this `number` to the program.

        Raises `SessionExited` if the program has ended, or is not visible from this PID namespace.
        """
        if not 0 <= number < NSIG:
            raise InvalidArgument(f"{number} is not a signal's number")
        self._reader.check()
        self._sender.await_drawing()
        if not processes.send_signal(self._reader.root, self._reader.proof, self.pid, number):
            raise SessionExited(f"the program in session {self.name!r} is not running here")

    def wait(self, timeout: Timeout = None) -> ExitStatus:
        """Wait for the program to end, and return its `ExitStatus`.

        Raises `WaitTimeout` after `timeout`, and `SessionExited` if the daemon crashed.
        """
        reader, deadline = self._reader, Deadline(timeout)
        if not reader.wait(lambda: reader.over, deadline):
            raise WaitTimeout(f"the program in session {self.name!r} did not end in {deadline}")
        if reader.status is None:
            reader.check()
        assert reader.status
        return reader.status

    @property
    def status(self) -> ExitStatus | None:
        """How the program ended; None until this handle has seen it end."""
        return self._reader.status

    @property
    def size(self) -> Size:
        """The terminal's rows and columns. A size with 0 or over 4 million cells is ignored."""
        return self._poller.size()

    def resize(self, rows: int, columns: int, *, timeout: Timeout = TIMEOUT) -> bool:
        """Give the terminal so many `rows` and `columns`, each from 1 to 2,000.

        Returns False, and changes nothing, while a person's terminal sets the size. `timeout` is
        for the daemon's answers.
        """
        from ._daemon.program import check_size
        from ._screen.resizing import resize

        parts = self._store, self._reader, self._tape, self._device, self._mirror
        return resize(*parts, check_size((rows, columns)), Deadline(timeout))

    @property
    def labels(self) -> dict[str, str]:
        """A copy of the session's labels. Change them with `set_labels`."""
        try:
            found = label_rules.decode(
                self._reader.request((Tag.LABEL_GET, b""), Deadline(TIMEOUT))
            )
        except SessionExited:
            if not self._reader.record:
                raise
            found = self._reader.record.labels
        return label_rules.public(found)

    def set_labels(
        self, labels: Mapping[str, str] | None = None, /, *, timeout: Timeout = TIMEOUT, **more: str
    ) -> None:
        """Add or change the labels in `labels` and in `more`. An empty value deletes a label.

        Keys and values may hold only `A-Z a-z 0-9 . _ -`. Any other character, or a reserved key,
        raises `InvalidArgument`. `timeout` is for the daemon's answer.
        """
        changes = {**(labels or {}), **more}
        label_rules.check(changes)
        self._reader.request((Tag.LABEL_SET, label_rules.encode(changes)), Deadline(timeout))

    @property
    def others(self) -> int:
        """How many connected clients are not this library's own: usually a person's terminals."""
        try:
            return self._reader.others(Deadline(TIMEOUT))
        except SessionExited:
            return 0

    @property
    def echo(self) -> bool:
        """Whether the terminal itself echoes input. It can be set. A line editor turns it off.

        Raises `SessionUnreachable` if the terminal cannot be inspected, as from a container.
        """
        self._reader.check()
        modes = self._device.modes()
        if modes is None:
            raise self._uninspectable()
        return modes.echo

    @echo.setter
    def echo(self, on: bool) -> None:
        # Both calls move earlier input into the terminal, to be echoed under the old setting.
        self._reader.sync(Deadline(TIMEOUT))
        self._device.unread()
        if not self._device.set_echo(on):
            raise self._uninspectable()

    def send(self, data: str | bytes, *, timeout: Timeout = TIMEOUT) -> None:
        """Type `data` as it is, a `str` as UTF-8, without waiting for the program to be ready.

        It returns once the daemon has all of it. Raises `InputRefused` if none of it was sent, and
        `DeliveryUnknown` if part may have been. `timeout` is for the whole input.
        """
        self._sender.send(encode(data), Deadline(timeout))

    def sendline(self, text: str | bytes = "", *, timeout: Timeout = TIMEOUT) -> None:
        """Type `text` and Enter. `timeout` and the errors are as for `send`."""
        self._sender.send(encode(text) + b"\r", Deadline(timeout))

    def press(self, *names: str, timeout: Timeout = TIMEOUT) -> None:
        """Press keys, given by tmux's `names` for them, such as "C-c", "Up" or "S-Enter".

        An unknown name raises `InvalidArgument` before any key is sent. `timeout` and the other
        errors are as for `send`.
        """
        deadline = Deadline(timeout)
        self._sender.press(self._keys(names, deadline), deadline)

    def paste(self, text: str, *, timeout: Timeout = TIMEOUT) -> None:
        """Paste `text` without Enter. Its control characters become visible ones.

        It first waits, for up to `timeout`, until the program is ready and its line holds no text
        that a person has typed. Raises `InputRefused` if nothing was typed, and `DeliveryUnknown`
        if part was.
        """
        self._submitter.paste(encode(keys.as_text(text)), Deadline(timeout))

    def submit(
        self,
        text: str,
        *,
        method: Literal["paste", "type"] = "paste",
        pause: float = 0.2,
        key: str = "Enter",
        confirm: Callable[[], object] | None = None,
        attempts: int = 3,
        timeout: Timeout = TIMEOUT,
    ) -> None:
        """Wait until the program is ready and its line is empty, then enter a text and submit it.

        Args:
            text: What to enter. It may have several lines.
            method: Whether to "paste" the text or to "type" it.
            pause: The seconds between the program's reading the text and the key.
            key: The key that submits, named as for `press`.
            confirm: Says whether the text was taken. It is called a pause after each press, and
                must not send input. While it returns false, only the key is repeated.
            attempts: How many times the key may be pressed.
            timeout: The limit for all of this.

        Raises:
            InputRefused: Nothing was typed.
            DeliveryUnknown: Text was typed, but may not have been submitted.
        """
        if method not in ("paste", "type") or attempts < 1 or not pause >= 0:
            raise InvalidArgument('method is "paste" or "type", attempts >= 1, and pause >= 0')
        deadline = Deadline(timeout)
        if pause >= deadline.timeout:
            raise InvalidArgument("the pause must be shorter than the timeout")
        keys.encode(key)  # an unknown name is refused before anything is typed
        self._submitter.submit(
            encode(keys.as_text(text)), lambda: self._keys((key,), deadline)[0],
            paste=method == "paste", pause=pause, confirm=confirm, attempts=attempts,
            deadline=deadline,
        )  # fmt: skip

    def click(self, target: Target, button: str = "left", *, timeout: Timeout = TIMEOUT) -> None:
        """Click the "left", "middle" or "right" `button` of the mouse.

        `target` is a `Match` from the screen, (row, column), or a pattern to wait for as `wait_for`
        does, for up to `timeout`. Raises `InputRefused` if the program has not asked for the mouse,
        and `InvalidArgument` for a place outside the screen. Nothing is sent then.
        """
        self._mouse.click(target, button, Deadline(timeout))

    def scroll(self, lines: int, at: Target | None = None, *, timeout: Timeout = TIMEOUT) -> None:
        """Turn the mouse wheel down by `lines` steps, or up if that is negative.

        `at` is a target as for `click`, by default the middle of the screen. `timeout` and the
        errors are as for `click`.
        """
        self._mouse.scroll(lines, at, Deadline(timeout))

    def drag(
        self, start: Target, end: Target, button: str = "left", *, timeout: Timeout = TIMEOUT
    ) -> None:
        """Press the mouse's `button` at `start`, move to `end` and release it.

        The two targets, `timeout` and the errors are as for `click`.
        """
        self._mouse.drag(start, end, button, Deadline(timeout))

    def interrupt(self, *, timeout: Timeout = TIMEOUT) -> None:
        """Discard unread input, and press Ctrl-C. `timeout` and the errors are as for `send`."""
        self._sender.interrupt(Deadline(timeout))

    def expect(self, pattern: Patterns, timeout: Timeout = TIMEOUT) -> Match:
        """Wait for `pattern` in the output, and consume the output up to the end of the match.

        A `str` is literal text, and a compiled pattern is a regular expression. Of a list of them,
        the match that starts first wins. The output is searched without its escape sequences.

        Raises `WaitTimeout` after `timeout`, and `SessionExited` if the program ends first.
        """
        return self._expect(as_tuple(pattern), self._stream, Deadline(timeout))

    def _expect(self, patterns: tuple[Pattern, ...], stream: Stream, deadline: Deadline) -> Match:
        with stream.searching(patterns) as search:
            if match := stream.wait(search, deadline):
                return match
            is_hopeless = self._reader.over or search.unfinished
            hint = "" if is_hopeless else self._screen_waits.hint(patterns)
            raise stream.failure(search, deadline, hint)

    def wait_for(
        self,
        pattern: Patterns,
        timeout: Timeout = TIMEOUT,
        *,
        gone: bool = False,
        **style: Unpack[Style],
    ) -> Match:
        """Wait for a pattern to be on the screen or, with `gone`, not to be.

        `pattern` and `style` are as for `Screen.find`: `wait_for("Yes", inverse=True)`. Raises
        `WaitTimeout` after `timeout`, and `SessionExited` if the program ends first.
        """
        return self._screen_waits.match(as_tuple(pattern), style, Deadline(timeout), gone=gone)

    def wait_until(
        self, predicate: Callable[[Screen], object], timeout: Timeout = TIMEOUT
    ) -> Screen:
        """Wait for a screen for which `predicate(screen)` is true, and return it.

        `predicate` is called in this thread, and its errors pass through. `timeout` and the other
        errors are as for `wait_for`.
        """
        return self._screen_waits.until(predicate, Deadline(timeout))

    def wait_idle(
        self, quiet: float = 0.5, ignore: Patterns | None = None, *, timeout: Timeout = TIMEOUT
    ) -> Screen:
        """Wait until the screen has held still for `quiet` seconds, and return it.

        Text that the patterns in `ignore` match may go on changing. A program is not idle while
        this handle's input is unread, nor while it has drawn nothing and is not waiting for input.
        Raises `WaitTimeout` after `timeout`, which must be longer than `quiet`.
        """
        if not 0 <= quiet < Deadline(timeout).timeout:
            raise InvalidArgument("`quiet` must be shorter than the timeout, and not negative")
        masks: tuple[Pattern, ...] = as_tuple(ignore) if ignore else ()
        return self._idler.wait(quiet, masks, Deadline(timeout))

    def ask(self, text: str, until: Patterns, *, timeout: Timeout = TIMEOUT) -> str:
        """Enter `text` in a REPL, and return what it prints before `until`, without the echo.

        It first waits until the program is ready for a line, and the line is empty. `until` is a
        pattern as for `expect`, usually the prompt. `timeout` is for the wait and the reply.

        Raises `InputRefused` if nothing was typed, `DeliveryUnknown` if part was, `WaitTimeout` or
        `SessionExited` if `until` did not come, and `OutputLost` if the reply has a hole.
        """
        data, patterns, deadline = encode(keys.as_text(text)), as_tuple(until), Deadline(timeout)
        reply, offset = self._asker.ask(data, patterns, deadline)
        self._stream.skip_to(offset)
        return reply

    def run(self, command: str, timeout: Timeout = None, *, escapes: bool = False) -> Result:
        """Run `command` in the session's shell, and return its output and exit code.

        This is `start` and then `Job.wait`, with one `timeout` for both, and it raises what they
        do. If the command outlasts the timeout it runs on, as the error's `job`. With `escapes`,
        the output keeps its colours. Afterwards, `expect` starts after the command's output.
        """
        deadline = Deadline(timeout)
        record = self._shell.start(encode(command), deadline)
        result = self._job(record, command, escapes)._collect(deadline)
        self._stream.skip_to(self._shell.marks.offset_behind(record))
        return result

    def start(self, command: str, timeout: Timeout = None, *, escapes: bool = False) -> Job:
        """Start a command in the session's shell, and return its `Job` without waiting for the end.

        `command` may have several lines. With `escapes`, its output keeps its colours. `timeout`
        is how many seconds to wait for the shell's prompt. None means no limit while an earlier
        job runs, and otherwise 30.

        Raises `WaitTimeout` if an earlier job is still running, and `InputRefused` if something
        else is in front. Nothing has run then. After `DeliveryUnknown`, the command may yet start.
        """
        deadline = Deadline(timeout)
        record = self._shell.start(encode(command), deadline)
        self._shell.await_start(record, deadline.at_least(_START_WAIT))
        return self._job(record, command, escapes)

    def job(
        self, id: str | None = None, *, escapes: bool = False, timeout: Timeout = TIMEOUT
    ) -> Job | None:
        """The job with this `id`, or else the latest, whoever started it; None if there is none.

        With `escapes`, its output keeps its colours. Raises `WaitTimeout` if the session does not
        answer in `timeout` seconds.
        """
        record = self._shell.marks.look_up(id, Deadline(timeout))
        return self._job(record, None, escapes) if record else None

    def _job(self, record: JobRecord, command: str | None, escapes: bool) -> Job:
        from ._dialogue.job import Job

        return Job(self._shell, self._tape, record, command, escapes, lambda: self.size)

    def screen(self, *, fresh: bool = False, timeout: Timeout = TIMEOUT) -> Screen:
        """What the terminal shows now or, if the program has ended, what it showed last.

        With `fresh`, it is sure to include all output that the daemon had read when you called.
        Raises `WaitTimeout` after `timeout`, and `SessionExited` if the last screen was not kept.
        """
        return self._poller.screen(Deadline(timeout), fresh=fresh)

    @property
    def last_screen(self) -> Screen | None:
        """The latest screen that this handle took, however old, or None. This never waits."""
        return self._mirror.last

    def history(self, format: str = "plain", *, timeout: Timeout = TIMEOUT) -> str:
        """The terminal's scrollback and screen. For all of a long output, use `transcript`.

        `format` is "plain" for text, "vt" for escape sequences or "html" for a fragment of a page.
        Raises `WaitTimeout` after `timeout`, and `SessionExited` if the program has ended and its
        history was not kept.
        """
        from ._screen.html_links import only_web_links

        if format not in FORMATS:
            raise InvalidArgument(f"format {format!r}: use one of {', '.join(FORMATS)}")
        text = self._poller.history(format, Deadline(timeout)).decode(errors="replace")
        return only_web_links(text) if format == "html" else text

    @property
    def position(self) -> int:
        """The end of the output so far, as a number to store and to pass later as `since`.

        It means the same in every handle, if the session has a recorder, and it only ever grows.
        """
        return self._tape.present(Deadline(TIMEOUT))

    def events(self, *kinds: type, since: int | None = None, timeout: Timeout = None) -> Events:
        """An iterator of the events whose classes are given as `kinds`, or of all events.

        They start after the position `since`. By default they start after the position that
        `connect` was given, or else with the oldest output in this handle's memory. The iterator
        raises `WaitTimeout` if no event comes for `timeout`, and can then be used further.
        """
        from ._follow import Events

        offset = self._since if since is None else self._tape.offset_of(since, Deadline(TIMEOUT))
        return Events(
            self._reader, self._tape, self._poller,
            kinds=kinds, offset=offset, timeout=timeout, owner=self,
        )  # fmt: skip

    def transcript(
        self, since: int = 0, until: int | None = None, *, timeout: Timeout = TIMEOUT
    ) -> str:
        """The output between the positions `since` and `until`, as a person read it.

        By default that is all of it. Overwrites are applied, and wrapped lines are whole. What was
        drawn on the alternate screen is left out. Raises `OutputLost` if part of it was not kept,
        and `WaitTimeout` if the daemon or the recorder does not answer within `timeout`.
        """
        from ._screen.transcribe import transcribe

        return transcribe(self._tape, since, until, self.size, Deadline(timeout))

    def replay(
        self, since: int = 0, *, timeout: Timeout = TIMEOUT
    ) -> Iterator[tuple[float, Output | Resized | Gap]]:
        """What was recorded after the position `since`, up to now, as pairs of Unix time and event.

        A `Resized` comes before the first `Output`, and output that was not kept is a `Gap`. Raises
        `WaitTimeout` if the daemon or the recorder does not answer within `timeout`.
        """
        from ._output.replay import replay

        deadline = Deadline(timeout)
        check_position(since)
        stop = self._tape.present(deadline)
        self._tape.await_recorder(deadline)
        return replay(self._tape.transcript, since, stop)

    def _starting_at(self, since: int | None, deadline: Deadline) -> Self:
        if since is not None:
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(self.close)
                self._since = self._tape.offset_of(since, deadline)
                on_failure.pop_all()
        return self

    def _keys(self, names: tuple[str, ...], deadline: Deadline) -> list[bytes]:
        self._reader.check()
        with self._poller.emulator(deadline) as emulator:
            return keys.pressed(names, emulator)

    def _uninspectable(self) -> SessionUnreachable:
        return SessionUnreachable(f"the terminal of session {self.name!r} cannot be inspected here")
