"""botmux's configuration, and the requests that this backend refuses."""

import json
import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs

from .. import InvalidArgument, Zmx, ZmxError
from . import _dotenv, _environment

_log = logging.getLogger(__name__)

_DEFAULT_TOOL = "claude-code"
_HIDDEN_EVENT_TOOLS = ("codex-app", "mira", "mir", "dsh")
_SWITCH = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(
    ("", "0", "false", "no", "off", "none"), False
)
_TEXTS = {
    "cliId": "cli_id", "name": "name", "larkAppId": "lark_app_id",
    "workingDir": "working_dir", "backendType": "backend_type",
}  # fmt: skip
_FILE_LIMIT = 4 << 20

Home = str | os.PathLike[str] | None


class ConfigError(InvalidArgument):
    """`bots.json` or `.env` cannot be understood."""


class Refused(ZmxError, PermissionError):
    """This backend cannot do what was asked. Nothing was started."""


def _folder(home: Home) -> Path:
    """Absolute, so that `check` finds the same `.env` after the worker has changed directory."""
    return Path("~/.botmux" if home is None else home).expanduser().absolute()


def _lower(text: str) -> str:
    return text.lower()


@attrs.frozen
class Bot:
    """One entry of `bots.json`, from `load_bots` or made by hand.

    Args:
        cli_id: The AI tool, such as "codex". It decides how prompts are submitted.
        name: The bot's name, for messages.
        lark_app_id: The bot's id in the chat service. The program gets it as BOTMUX_LARK_APP_ID.
        working_dir: The program's directory. It may start with "~".
        backend_type: The bot's own choice of backend; see `backend_for`.
        env: Variables for this bot's program. Names that botmux reserves are dropped.
        sandbox: Whether the bot asks for a sandbox, which `check` refuses.
        read_isolation: The older name of `sandbox`.
        home: botmux's folder, which holds `.env`. It is `~/.botmux` by default.
        file: The file in which `load_bots` found the bot.
    """

    cli_id: str = attrs.field(default=_DEFAULT_TOOL, converter=_lower)
    name: str | None = None
    lark_app_id: str | None = None
    working_dir: str | None = None
    backend_type: str | None = None
    env: Mapping[str, str] = attrs.field(
        factory=dict, repr=False, converter=_environment.allowed_for_a_bot
    )
    sandbox: object = False
    read_isolation: object = False
    home: Path = attrs.field(default=None, converter=_folder)
    file: Path | None = None


def load_bots(home: Home = None) -> list[Bot]:
    """The bots of the file that BOTS_CONFIG names, or else of `bots.json`.

    Args:
        home: botmux's folder, with `bots.json` and `.env`. It is `~/.botmux` by default.

    Raises:
        ConfigError: The file is missing, or it or `.env` cannot be understood.
    """
    folder = _folder(home)
    named, where = _setting("BOTS_CONFIG", folder)
    if os.environ.get("BOTS_CONFIG") == "":  # in botmux, even this beats `.env`
        named = None
    path = Path(named).absolute() if named else folder / "bots.json"
    _log.debug("reading the bots from %s", f"the file of {where}" if named else path)
    try:
        entries = json.loads(_read(path), object_pairs_hook=_Pairs)
    except FileNotFoundError:
        remedy = f"correct {where}" if named else "set botmux up, or pass its folder"
        raise ConfigError(f"{path} does not exist: {remedy}") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except (UnicodeError, RecursionError):
        raise ConfigError(f"{path} is not JSON in UTF-8: save it as that") from None
    if not isinstance(entries, list) or not all(isinstance(entry, _Pairs) for entry in entries):
        raise ConfigError(f'{path} must hold a list of bots, such as [{{"cliId": "codex"}}]')
    return [_bot(entry, folder, path, number) for number, entry in enumerate(entries, 1)]


def backend_for(bot: Bot) -> str:
    """The backend of `bot`: its own choice, else BACKEND_TYPE, else "tmux".

    BACKEND_TYPE comes from the environment, or else from `.env`. Raises `ConfigError` if that file
    cannot be understood.
    """
    return (bot.backend_type or _setting("BACKEND_TYPE", bot.home)[0] or "tmux").strip().lower()


def check(bot: Bot | None, *, hidden_events: bool = False) -> None:
    """Check that zmx can run a bot. `Worker.start` and `Worker.reattach` call this.

    Args:
        bot: The bot. With None, only BOTMUX_SANDBOX is checked.
        hidden_events: Says that the caller takes each `RunnerEvent` from `Worker.updates`.

    Raises:
        Refused: The backend is not zmx, a sandbox is asked for, or the tool needs `hidden_events`.
        ConfigError: `.env` cannot be understood.
    """
    home = bot.home if bot else _folder(None)
    switches: list[tuple[object, str]] = [_setting("BOTMUX_SANDBOX", home)]
    if bot:
        who = f"bot {bot.name or bot.lark_app_id or bot.cli_id!r}"
        who += f" in {bot.file}" if bot.file else ""
        if (backend := backend_for(bot)) != "zmx":
            raise Refused(f'{who} uses the {backend!r} backend: set "backendType": "zmx" to opt in')
        if bot.cli_id in _HIDDEN_EVENT_TOOLS and not hidden_events:
            raise Refused(
                f"{bot.cli_id} ends a turn with hidden events, which the screen does not show: "
                "pass hidden_events=True and read them from updates(), or use another backend"
            )
        switches += [
            (bot.sandbox, f"sandbox of {who}"),
            (bot.read_isolation, f"readIsolation of {who}"),
        ]
    for value, where in switches:
        on = _SWITCH.get(str(value).strip().lower())
        if on is None:
            raise Refused(f"{where} is neither true nor false, so it may ask for a sandbox: fix it")
        if on:
            raise Refused(
                f"{where} asks for a sandbox, but zmx's daemon holds the terminal outside it: "
                "turn that off, or use another backend"
            )


def environment(session_id: str, bot: Bot | None, zmx: Zmx) -> dict[str, str | None]:
    """What botmux would change in the environment that a program inherits. None removes."""
    file = bot.file if bot and not zmx.host else None  # botmux's files belong to this machine
    changes = zmx.query(_environment.inherited, _read_dotenv(bot.home)[0] if bot and file else {})
    changes["BOTMUX_SESSION_ID"] = session_id
    changes["BOTMUX_LARK_APP_ID"] = bot.lark_app_id if bot else None
    # The program's own `botmux` commands must find the same bots, from any directory.
    changes["BOTS_CONFIG"] = os.path.abspath(file) if file else None
    return changes | dict(bot.env if bot else {})


class _Pairs(tuple[tuple[str, Any], ...]):
    """A JSON object with its repeated keys."""


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_FILE_LIMIT + 1)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise ConfigError(f"{path} cannot be read ({error.strerror})") from None
    if len(data) > _FILE_LIMIT:
        raise ConfigError(f"{path} is over the limit of {_FILE_LIMIT} bytes")
    return data


def _one(pairs: Iterable[tuple[str, Any]], key: str, where: str) -> Any:
    """The value of a key, in any letter case. Two values that differ are an error."""
    values = [value for name, value in pairs if name.strip().lower() == key.lower()]
    if any(value != values[0] for value in values):
        raise ConfigError(f"{where}: {key} is set more than once, to different values: keep one")
    return values[0] if values else None


def _bot(pairs: _Pairs, home: Path, file: Path, number: int) -> Bot:
    where, texts = f"{file}, bot {number}", {}
    for key, field in _TEXTS.items():
        value = _one(pairs, key, where)
        if value is not None and not isinstance(value, str):
            raise ConfigError(f"{where}: {key} must be a string")
        texts[field] = (value or "").strip() or None
    folders = _one(pairs, "workingDirs", where) or (texts["working_dir"] or "").split(",")
    if not isinstance(folders, list) or not all(isinstance(each, str) for each in folders):
        raise ConfigError(f'{where}: workingDirs must be a list of strings, such as ["~/work"]')
    texts["working_dir"] = next(filter(None, map(str.strip, folders)), None)
    env = _one(pairs, "env", where)
    return Bot(
        texts.pop("cli_id") or _DEFAULT_TOOL,
        env=dict(env) if isinstance(env, _Pairs) else {},
        sandbox=_one(pairs, "sandbox", where),
        read_isolation=_one(pairs, "readIsolation", where),
        home=home,
        file=file,
        **texts,
    )


def _setting(name: str, home: Path) -> tuple[str | None, str]:
    """A variable from the environment or else `.env`, and a description of where it is."""
    if os.environ.get(name, "").strip():
        return os.environ[name], f"{name} in the environment"
    values, path = _read_dotenv(home)
    return _one(values.items(), name, str(path)), f"{name} in {path}"


def _read_dotenv(home: Path) -> tuple[dict[str, str], Path]:
    """The variables of botmux's `.env`, or else of the current directory's, and its path."""
    path = home / ".env"
    if not os.path.exists(path) and os.path.isfile(".env"):  # a virtualenv can have this name
        _log.debug("%s is absent, so ./.env is read", path)
        path = Path(".env").absolute()
    try:
        text = _read(path).decode("utf-8-sig")
    except FileNotFoundError:
        return {}, path
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8: save it as that")
    try:
        return _dotenv.parse(text), path
    except ValueError as error:
        raise ConfigError(f"{path}, {error}") from None
