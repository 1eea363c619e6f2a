"""One conversation's program, as its worker thread sees it."""

import base64
import contextlib
import json
import os
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, Self

import attrs
import psutil

from .. import (
    DeliveryUnknown,
    Exited,
    Gap,
    InputRefused,
    NotOwner,
    Osc,
    Screen,
    ScreenAppended,
    ScreenReset,
    Session,
    SessionExited,
    SessionUnreachable,
    Startup,
    WaitTimeout,
    Zmx,
)
from . import _identity as identity
from ._config import Bot, check, environment

Method = Literal["paste", "type"]

# For the tools whose prompts are not pasted: the method, and the pause before Enter.
_SUBMIT: dict[str, tuple[Method, float]] = {"claude-code": ("type", 0.5), "cursor": ("type", 0.2)}
_LINGER = 3.0  # botmux's own backend polls for the last output
_SETTLE_TRIES = 3
_EVENT_CODE = 777  # the OSC code in which tools print hidden events
_KEEP = 32 << 20  # as for `Session.create`
_DOUBLE_PRESS = 0.55  # seconds; some tools quit on two Ctrl-Cs that are closer


@attrs.frozen
class RunnerEvent:
    """A hidden event: a message that the tool prints, and the screen does not show.

    Attributes:
        kind: What it is, such as "thread" or "final".
        data: Its decoded JSON.
        position: Pass this to `Worker.reattach` as `since` to get exactly the hidden events after
            this one.
    """

    kind: str
    data: Any
    position: int = attrs.field(default=0, kw_only=True, eq=False, repr=False)


Update = ScreenAppended | ScreenReset | RunnerEvent | Gap | Exited


class Worker:
    """One conversation's program, from `start` or `reattach`. Leaving a `with` block suspends it.

    Attributes:
        session_id: botmux's id for the conversation.
        session: The `Session` underneath.
        pid: The program's PID, also in a session that botmux's own backend made.
    """

    def __init__(
        self, session_id: str, session: Session, pid: int, bot: Bot | None, since: int | None
    ) -> None:
        self.session_id = session_id
        self.session = session
        self.pid = pid
        self._cli_id = bot.cli_id if bot else ""
        self._events = session.events(ScreenAppended, ScreenReset, Osc, Gap, Exited, since=since)
        self._ready: deque[Update] = deque()
        self._missed = since is None  # the events that were sent while no worker was connected
        self._interrupting = threading.RLock()  # guards `_interrupted`
        # The worker before this one may have just pressed Ctrl-C.
        self._interrupted = -_DOUBLE_PRESS if session.created else time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.suspend()

    @classmethod
    def start(
        cls,
        session_id: str,
        argv: Sequence[str],
        *,
        bot: Bot | None = None,
        cwd: str | os.PathLike[str] | None = None,
        env: Mapping[str, str | None] | None = None,
        size: tuple[int, int] = (24, 120),
        hidden_events: bool = False,
        keep: int = _KEEP,
        zmx: Zmx | None = None,
    ) -> Self:
        """Start a conversation's program in a new session.

        Args:
            session_id: botmux's id for the conversation. The session is named after it.
            argv: The program and its arguments.
            bot: The bot whose settings, directory and environment apply.
            cwd: The program's directory, in place of the bot's.
            env: Variables that have the last word. A value of None removes one.
            size: The terminal's rows and columns.
            hidden_events: Says that the caller takes each `RunnerEvent` from `updates`.
            keep: How many bytes of output are kept for a worker that reattaches.
            zmx: Where the session lives.

        Raises:
            Refused: zmx cannot run this bot.
            ConfigError: botmux's `.env` cannot be understood.
            SessionExists: A live session has this name.
            NotOwner: A finished session that is not this conversation's has this name.
            LaunchFailed: The program could not be started.
        """
        check(bot, hidden_events=hidden_events)
        nonce, zmx = os.urandom(16).hex(), zmx or Zmx()
        identity.check_name(session_id, zmx)
        if cwd is None and bot and bot.working_dir:
            cwd = zmx.query(os.path.expanduser, bot.working_dir)
        session = Session.create(
            identity.session_name(session_id),
            argv,
            cwd=cwd,
            extra_env={**environment(session_id, bot, zmx), **(env or {})},
            size=size,
            labels={**identity.ownership(session_id), identity.NONCE: nonce},
            startup=Startup(
                pid_label=identity.LAUNCH_PID, tag=identity.GATE + nonce, linger=_LINGER
            ),
            keep=keep,
            zmx=zmx,
        )
        return cls(session_id, session, session.pid, bot, since=0)

    @classmethod
    def reattach(
        cls,
        session_id: str,
        *,
        bot: Bot | None = None,
        hidden_events: bool = False,
        since: int | None = None,
        zmx: Zmx | None = None,
    ) -> Self:
        """Take up a conversation's session. Nothing is ever started.

        Args:
            session_id: The id that the session was started with.
            bot: The bot whose settings apply.
            hidden_events: Says that the caller takes each `RunnerEvent` from `updates`.
            since: The `position` of the last update that was handled, or 0 for all. The program
                may then have ended. Without it, `updates` begins now, with a `Gap`.
            zmx: Where the session lives.

        Raises:
            Refused: zmx cannot run this bot.
            SessionNotFound: The session is gone.
            SessionExited: The program has ended, and `since` was not given.
            NotOwner: The session is not botmux's, or is another conversation's.
        """
        check(bot, hidden_events=hidden_events)
        with contextlib.ExitStack() as on_failure:
            session = on_failure.enter_context(identity.connect(session_id, zmx, since))
            try:
                pid = (zmx or Zmx()).query(_program, session)
            except SessionExited:
                if since is None:
                    raise
                pid = session.pid
            worker = cls(session_id, session, pid, bot, since)
            on_failure.pop_all()
        return worker

    @property
    def row(self) -> dict[str, str]:
        """The fields by which a dashboard finds this session."""
        return identity.row(self.session_id)

    def suspend(self) -> None:
        """Let go. The program runs on, for this or another worker to reattach."""
        self.session.close()

    def close(self) -> None:
        """Kill the program and its session. Raises what `Session.kill` raises."""
        with self.session:
            self.session.kill()

    def submit(
        self,
        text: str,
        *,
        method: Method | None = None,
        pause: float | None = None,
        confirm: Callable[[], object] | None = None,
        timeout: float | None = 30,
    ) -> None:
        """Submit a prompt in the way that the bot's tool needs.

        Args:
            text: The prompt, which may have several lines.
            method: "paste" or "type", in place of the tool's usual way.
            pause: The seconds between the text and Enter, in place of the tool's usual pause.
            confirm: Says whether the prompt was taken. While it does not, Enter is repeated.
            timeout: The seconds for all of it.

        Raises what `Session.submit` raises.
        """
        usual_method, usual_pause = _SUBMIT.get(self._cli_id, ("paste", 0.2))
        if self._cli_id == "claude-code" and "\t" in text:
            usual_method = "paste"  # it drops a tab that is typed
        method, pause = method or usual_method, usual_pause if pause is None else pause
        self.session.submit(text, method=method, pause=pause, confirm=confirm, timeout=timeout)

    def updates(self, timeout: float | None = None) -> Iterator[Update]:
        """What has happened since the last update that was taken, until the program ends.

        Each update has a `position`, for `reattach` and for `session.transcript`.

        Raises:
            WaitTimeout: Nothing happened for `timeout` seconds. Call this again to go on.
            SessionExited: The daemon crashed. Every update before that has been given.
        """
        while self._ready or self._fetch(timeout):
            if self._ready:
                yield self._ready.popleft()

    def _fetch(self, timeout: float | None) -> bool:
        """Make the updates of the next event ready. Returns False after the last event."""
        if (event := self._events.get(timeout)) is None:
            return False
        if self._missed:
            self._missed = False
            self._ready.append(Gap(position=event.position))
        if isinstance(event, ScreenAppended | ScreenReset | Gap | Exited):
            self._ready.append(event)
        elif isinstance(event, Osc) and _is_hidden_event(event):
            self._ready.append(_decode(event))
        return True

    def settle(self, timeout: float = 2.0) -> Screen:
        """The screen to finish a turn on, taken after this call began.

        It tries three times, for `timeout` seconds each. If all fail, it gives the last screen that
        it has or, having none, raises what `Session.screen` raised.
        """
        for _ in range(_SETTLE_TRIES):
            try:
                return self.session.screen(fresh=True, timeout=timeout)
            except (WaitTimeout, SessionUnreachable, SessionExited) as error:
                failure = error
        if screen := self.session.last_screen:
            return screen
        raise failure

    def interrupt(self, timeout: float | None = 5) -> None:
        """Press Ctrl-C, at least 550 ms after the last time. A failure is retried once.

        `timeout` is in seconds for each try. Raises what `Session.interrupt` raises.
        """
        try:
            self._interrupting.acquire()  # on Python 3.14, a signal can make `with` keep a lock
            time.sleep(max(0.0, self._interrupted + _DOUBLE_PRESS - time.monotonic()))
            try:
                self.session.interrupt(timeout=timeout)  # which retries an unclear delivery itself
            except InputRefused:
                self.session.interrupt(timeout=timeout)
            finally:
                self._interrupted = time.monotonic()
        finally:
            with contextlib.suppress(RuntimeError):  # a signal came before the lock was taken
                self._interrupting.release()

    def escape(self, timeout: float | None = 5) -> None:
        """Press Escape. A failure is retried once.

        `timeout` is in seconds for each try. Raises what `Session.press` raises.
        """
        try:
            self.session.press("Escape", timeout=timeout)
        except (InputRefused, DeliveryUnknown):
            self.session.press("Escape", timeout=timeout)


def _program(session: Session) -> int:
    """The PID of the session's program, once it is proved to be running and released."""
    labels = session.labels
    pid, nonce = labels.get(identity.LAUNCH_PID, ""), labels.get(identity.NONCE, "")
    if not pid.isdecimal() or not re.fullmatch("[0-9a-f]{32}", nonce):
        raise NotOwner(f"{session.name!r} lacks botmux's launch labels: close it, and start fresh")
    with contextlib.suppress(psutil.NoSuchProcess):
        program = psutil.Process(int(pid))
        # In a session of botmux's own backend, `session.pid` is the terminal's root.
        if session.pid not in (program.pid, program.ppid()):
            raise NotOwner(
                f"process {pid} is not the program of {session.name!r}: close it by hand"
            )
        with contextlib.suppress(psutil.AccessDenied):  # one that is held back is always ours
            if identity.GATE + nonce in " ".join(program.cmdline()):
                raise SessionUnreachable(f"{session.name!r} is still being started: try again")
        if session.status is None:
            return program.pid
    raise SessionExited(f"the program in {session.name!r} has ended: start fresh, or pass `since`")


def _is_hidden_event(event: Osc) -> bool:
    return event.code == _EVENT_CODE and event.payload.startswith("botmux:")


def _decode(event: Osc) -> RunnerEvent | Gap:
    """An event that cannot be decoded is one that was lost."""
    try:
        _, kind, encoded = event.payload.split(":", 2)
        data = json.loads(base64.b64decode(encoded, validate=True))
    except (ValueError, RecursionError):
        return Gap(position=event.position)
    return RunnerEvent(kind, data, position=event.position)
