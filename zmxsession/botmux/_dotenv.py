"""`.env` files as botmux reads them, which is with Node's dotenv.

Python's dotenv has another grammar: it keeps the `#b` of `a#b`, and decodes more backslashes.
"""

import re

_QUOTES = ("'", '"', "`")
_QUOTED = "|".join(rf"{quote}(?:\\{quote}|[^{quote}])*{quote}" for quote in _QUOTES)
_ASSIGNMENT = rf"(?:export[ \t]+)?([\w.-]++)(?:[ \t]*+=|:(?=\s))[ \t]*+({_QUOTED}|[^#\n]*+)"
_LINE = re.compile(rf"[ \t]*+(?:{_ASSIGNMENT})?[ \t]*+(?:#.*)?\n", re.ASCII)


def parse(text: str) -> dict[str, str]:
    """The variables. Of two with one name, the last counts.

    Raises ValueError for a line that botmux would pass over or misread, since it may have been
    meant to ask for a sandbox. The message leaves the line out, which may hold a credential.
    """
    text = re.sub("\r\n?", "\n", text) + "\n"
    values, at = {}, 0
    while at < len(text):
        line = _LINE.match(text, at)
        value = _unquoted((line[2] or "").strip()) if line else None
        if line is None or value is None:
            number = text.count("\n", 0, at) + 1
            raise ValueError(f"line {number}: expected NAME=value, with any quote closed")
        if line[1]:
            values[line[1]] = value
        at = line.end()
    return values


def _unquoted(value: str) -> str | None:
    """None if a quote begins the value, and does not end it."""
    if not value.startswith(_QUOTES):
        return value
    quote, inner = value[0], value[1:-1]
    if value != quote + inner + quote:
        return None
    return inner.replace(r"\n", "\n").replace(r"\r", "\r") if quote == '"' else inner
