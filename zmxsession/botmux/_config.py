"""botmux's configuration, and the requests that this backend refuses."""

import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import attrs
from dotenv.parser import parse_stream

from .. import InvalidArgument, ZmxError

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
    return Path("~/.botmux" if home is None else home).expanduser()


def _lower(text: str) -> str:
    return text.lower()


@attrs.frozen
class Bot:
    """One entry of `bots.json`. `home` is the folder that holds it and `.env`."""

    cli_id: str = attrs.field(converter=_lower)
    name: str | None = None
    lark_app_id: str | None = None
    working_dir: str | None = None
    backend_type: str | None = None
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    sandbox: object = False
    read_isolation: object = False
    home: Path = attrs.field(default=None, converter=_folder)


def load_bots(home: Home = None) -> list[Bot]:
    """The bots of `bots.json` in `home`, which is `~/.botmux` by default."""
    path = _folder(home) / "bots.json"
    try:
        entries = json.loads(_read(path), object_pairs_hook=_Pairs)
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist: set botmux up, or pass its folder") from None
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{path}, line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except (UnicodeError, RecursionError):
        raise ConfigError(f"{path} is not JSON in UTF-8: save it as that") from None
    if not isinstance(entries, list) or not all(isinstance(entry, _Pairs) for entry in entries):
        raise ConfigError(f'{path} must hold a list of bots, such as [{{"cliId": "codex"}}]')
    return [_bot(entry, path, f"{path}, bot {number}") for number, entry in enumerate(entries, 1)]


def backend_for(bot: Bot) -> str:
    """The bot's own choice, else BACKEND_TYPE from the environment or `.env`, else tmux."""
    return (bot.backend_type or _setting("BACKEND_TYPE", bot.home)[0] or "tmux").strip().lower()


def check(bot: Bot | None, *, hidden_events: bool = False) -> None:
    """Raise Refused unless zmx can run this bot. With no bot, only BOTMUX_SANDBOX is checked."""
    home = bot.home if bot else _folder(None)
    switches: list[tuple[object, str]] = [_setting("BOTMUX_SANDBOX", home)]
    if bot:
        who = f"bot {bot.name or bot.lark_app_id or bot.cli_id!r} in {home / 'bots.json'}"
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


def _bot(pairs: _Pairs, path: Path, where: str) -> Bot:
    texts = {}
    for key, field in _TEXTS.items():
        value = _one(pairs, key, where)
        if value is not None and not isinstance(value, str):
            raise ConfigError(f"{where}: {key} must be a string")
        texts[field] = (value or "").strip() or None
    if not (cli_id := texts.pop("cli_id")):
        raise ConfigError(f"{where}: cliId is missing")
    env = _one(pairs, "env", where) or _Pairs()
    if not isinstance(env, _Pairs):
        raise ConfigError(f"{where}: env must map names to strings")
    for name, value in env:
        if not isinstance(value, str | int | float):
            raise ConfigError(f"{where}: env must map names to strings, and {name!r} has none")
    # botmux takes a list of directories, separated by commas, and starts in the first.
    folders = (folder.strip() for folder in (texts["working_dir"] or "").split(","))
    texts["working_dir"] = next(filter(None, folders), None)
    return Bot(
        cli_id,
        env={name: value if isinstance(value, str) else json.dumps(value) for name, value in env},
        sandbox=_one(pairs, "sandbox", where),
        read_isolation=_one(pairs, "readIsolation", where),
        home=path.parent,
        **texts,
    )


def _setting(name: str, home: Path) -> tuple[str | None, str]:
    """A variable from the environment or else `.env`, and a description of where it is."""
    if os.environ.get(name, "").strip():
        return os.environ[name], f"{name} in the environment"
    path = home / ".env"
    try:
        text = _read(path).decode("utf-8-sig")
    except FileNotFoundError:
        return None, name
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ConfigError(f"{path} is not UTF-8: save it as that")
    values = {}
    for line in parse_stream(io.StringIO(text)):
        if line.error or (line.key and line.value is None):
            # The line itself is left out: it may hold a credential.
            source = line.original.string
            number = line.original.line + source[: -len(source.lstrip())].count("\n")
            raise ConfigError(f"{path}, line {number}: expected NAME=value, with any quote closed")
        if line.key:
            values[line.key] = line.value  # of one spelling, the last counts, as in a shell
    return _one(values.items(), name, str(path)), f"{name} in {path}"
