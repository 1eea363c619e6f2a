"""`attach` on another host: the person's terminal goes there through `ssh -t`."""

import subprocess
import sys
from typing import Any

import execnet

from .._attach import require_terminal
from .._errors import ZmxError, ZmxUnavailable
from .._zmx import Zmx
from . import codec
from .ssh import PROTOCOL, Destination


def attach(destination: Destination, settings: Any, name: str, options: Any) -> None:
    """Run ssh on this terminal. The far end prints any failure there, and exits with its code."""
    require_terminal()
    # One word of letters and digits is text to every login shell, whatever the name holds.
    word = execnet.dumps(codec.pack((settings, name, options))).hex()
    try:
        status = subprocess.call(destination.terminal_command("attach", PROTOCOL, word))
    except OSError as error:
        raise destination.no_ssh(error) from None
    for kind in ZmxError.__subclasses__():
        if kind.exit_code == status:
            raise kind(f"could not attach to {name!r} on host {destination.host!r}")
    if status:
        raise destination.explain(status, "", "")[0]


def serve(protocol: str, word: str) -> None:
    """The far end of `attach`."""
    try:
        if protocol != PROTOCOL:
            raise ZmxUnavailable(f"this host has an incompatible zmxsession ({PROTOCOL})")
        settings, name, options = codec.unpack(execnet.loads(bytes.fromhex(word)), {})
        Zmx(**settings).attach(name, **options)
    except ZmxError as error:
        print(f"zmxsession: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
