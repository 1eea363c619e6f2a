"""The `zmxsession` command."""

import contextlib
import importlib
import io
import os
import shlex
import signal
import sys
from collections.abc import Iterator
from typing import Any

import click

from .. import ZmxError, __version__
from .shared import printable

_MODULES = ("view", "drive", "manage", "visual")  # each has a list of COMMANDS


@contextlib.contextmanager
def _failures_as_exit_codes() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (ZmxError, OSError) as error:
        try:
            sys.stdout.flush()
        except OSError:  # drop what cannot be written, or Python complains as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        click.echo(f"zmxsession: {printable(str(error).splitlines()[0])}", err=True)
        sys.exit(getattr(error, "exit_code", 1))


def _mend_streams() -> None:
    """Make every write that does not arrive whole raise an error."""
    if sys.stdin is None:  # closed by the shell, as with `<&-`
        sys.stdin = open(os.devnull)  # noqa: SIM115
    if sys.stdout is None:  # a descriptor that is open for reading refuses writes too
        sys.stdout = open(os.open(os.devnull, os.O_RDONLY), "w")  # noqa: SIM115
    elif isinstance(sys.stdout.buffer, io.RawIOBase):  # `python -u` overlooks a partial write
        sys.stdout = open(sys.stdout.fileno(), "w", closefd=False)  # noqa: SIM115


class _Group(click.Group):
    """Sees failures before click does: in completion, in --help and --version, and in commands."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        _mend_streams()
        with _failures_as_exit_codes():
            return super().main(*arguments, **options)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failures_as_exit_codes():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_as_exit_codes():
            return super().invoke(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._import_until(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self._import_until(None)
        return super().list_commands(ctx)

    def _import_until(self, name: str | None) -> None:
        """Import modules of commands until one has this name, since each takes time."""
        for module in _MODULES:
            if name not in self.commands:
                for command in importlib.import_module(f".{module}", __name__).COMMANDS:
                    self.add_command(command)


@click.group(cls=_Group)
@click.option("--builtin", is_flag=True, help="Create sessions with the built-in daemon.")
@click.option("--host", help="Act on this machine, through ssh.")
@click.option(
    "--ssh", default="ssh", metavar="COMMAND", help="With --host: the command that logs in."
)
@click.option(
    "--python", default="python3", metavar="PATH", help="With --host: the Python to run there."
)
@click.version_option(__version__)
@click.pass_context
def main(ctx: click.Context, builtin: bool, host: str | None, ssh: str, python: str) -> None:
    """Drive programs in persistent zmx terminal sessions."""
    from .. import Zmx

    try:
        login = shlex.split(ssh)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--ssh") from None
    if host is None and (ssh, python) != ("ssh", "python3"):
        raise click.UsageError("--ssh and --python need --host")
    ctx.obj = Zmx(builtin=builtin or None, host=host, ssh=login, python=python)
