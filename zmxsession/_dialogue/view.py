"""What the evidence says of the program in front. This does no input or output.

The evidence differs from place to place. Linux tells whether a job is waiting for its terminal.
macOS tells only the terminal's modes, and whether the job is on the processor. Of a program behind
ssh, only the screen and the shell's marks are known. So each rule says how long its evidence must
hold still before it is trusted: no time at all for proof, and seconds for a mere lack of signs.
"""

import math
import os
import re

import attrs

from .._host.device import Modes
from .line import Line
from .shell_state import Stage

_DRAWING = 0.1  # a line editor draws its prompt this soon after it sets the terminal's modes
_STARTING = 2.0  # a program that shows no prompt may be starting, and then discard its input
_WORKING = 5.0  # one that shows no prompt, in a session that has shown some, is more likely busy
_NEVER = math.inf

_PLAIN_SHELLS = frozenset({"sh", "dash", "ash"})  # these may have no line editor
_SHELLS = _PLAIN_SHELLS | {"bash", "zsh", "fish", "ksh", "mksh"}
_RELAYS = frozenset({
    "ssh", "slogin", "sshpass", "autossh", "mosh", "mosh-client", "et", "telnet", "script",
    "sudo", "su", "doas", "login", "runuser", "tmux", "screen", "zmx",
    "docker", "podman", "nerdctl", "kubectl", "oc", "lxc", "incus",
})  # fmt: skip
_EDITORS = frozenset({"vi", "vim", "nvim", "nano", "pico", "emacs", "hx", "micro"})
_PAGER_PROMPT = re.compile(r":|.*\(END\) ?|--More--.*|lines \d+-\d+.*| Manual page .*")
_TAKES_A_VALUE = re.compile(r"[-+]\w*[oOC]|--rcfile|--init-file|--init-command")
_RUNS_A_STRING = re.compile(r"-\w*c\w*|--command.*")

_SHELL_PROMPT = re.compile(r"([$#%❯λ»]|[~/@].*>) +$|[$#]$")
_YES_OR_NO = re.compile(r"[\[(]y(es)?/no?[\])][:?]? *$", re.IGNORECASE)
# The prompts of REPLs, debuggers and agents: ">>> ", "(gdb) ", "In [1]: ", "sqlite> ", "db=# ".
_OTHER_PROMPT = re.compile(r" *(>>>|\.\.\.|\(\w+\)|.*\[\d+\]:|[\w()=:*-]*[>›]|\w+[=-]#|[│┃].*) *")
# What surely asks for a line, where "Loading: ", "Step [1/3] " and "50% " may only report progress.
_SURE_PROMPT = re.compile(r"(?i)([$#>❯›»λ?]|\D%|^\(\w+\)|\[y/n\]|pass(word|phrase).*:) *$")


@attrs.frozen
class View:
    """One look at what is in front. Two looks are equal if nothing has happened between them."""

    #: The foreground job's command line; empty where processes cannot be inspected.
    argv: tuple[str, ...]
    #: Whether that job is the session's own program.
    is_program: bool
    modes: Modes | None
    #: Whether the job is waiting for its terminal; None if that cannot be known.
    watching: bool | None
    #: Whether it is doing so in a plain `read`, and so does nothing else meanwhile.
    blocked: bool
    #: Whether a signal has stopped it, which hides what it was waiting for.
    stopped: bool
    #: Whether some input has yet to be read or, behind a relay, to be answered; or the job or its
    #: modes changed during the look.
    pending: bool
    stage: Stage
    #: None if the screen has no text cursor.
    line: Line | None
    blank: bool
    full_screen: bool
    bracketed: bool
    #: False if no terminal was ever attached, or nothing was printed since our last reply.
    person_may_have_typed: bool
    #: Whether the line may hold text, from a person or from an input without Enter.
    typed_on: bool
    #: Whether the last input is known to have had its whole effect.
    answered: bool = attrs.field(eq=False)
    #: The ledger's stamp of the last input.
    stamp: int
    #: Whether the evidence has held for as long as `patience` asks.
    ready: bool = attrs.field(default=False, eq=False)

    @property
    def program(self) -> str:
        names = [os.path.basename(word).lstrip("-") for word in self.argv[:2]]
        return names[-1] if names[:1] == ["busybox"] else "".join(names[:1])

    @property
    def name(self) -> str:
        """What is in front, in words for an error. It holds nothing from the screen."""
        name = self.program or "a program"
        if self.modes and self.modes.canonical and not self.modes.echo and self.prompt:
            return f"a password prompt ({name})"
        return f"a full-screen program ({name})" if self.full_screen else name

    @property
    def is_named_as_shell(self) -> bool:
        return self.program in _SHELLS

    @property
    def canonical(self) -> bool:
        return bool(self.modes and self.modes.canonical)

    @property
    def quotes(self) -> bool:
        return bool(self.modes and self.modes.quotes)

    @property
    def is_python_repl(self) -> bool:
        """From 3.13 on it has an editor of its own, which uses the terminal as a relay does."""
        runs_nothing = all(re.fullmatch(r"-[^cm]+", word) for word in self.argv[1:])
        return self.program.lower().startswith("python") and runs_nothing and self.prompt == ">>> "

    @property
    def relayed(self) -> bool:
        """Whether the job may only pass input on, so that the device says nothing of its reader."""
        if self.modes is None:
            return True
        may_select = self.watching is None and not self.stopped and not self.is_python_repl
        return self.modes.transparent and (self.program in _RELAYS or may_select)

    @property
    def prompt(self) -> str:
        return self.line.prompt if self.line else ""

    @property
    def is_box(self) -> bool:
        """Whether the line is in an input box such as agents draw."""
        has_own_editor = self.bracketed and not self.quotes and not self.canonical
        return has_own_editor and bool(self.line and self.line.boxed)

    @property
    def is_pager(self) -> bool:
        """git's pager stays on the main screen, and git is the job's leader."""
        return bool(self.line and not self.canonical and _PAGER_PROMPT.fullmatch(self.line.left))

    @property
    def is_editor(self) -> bool:
        """Whether it fills the screen, and has no line to type on."""
        return self.full_screen and (not self.prompt or self.program in _EDITORS)

    @property
    def empty(self) -> bool:
        if not self.line or (self.full_screen and not self.prompt):
            return True  # an editor's page is no input line, so what is on it is no draft
        if self.continuing and self.person_may_have_typed:
            return False
        # A shell's editor shows no prompt on the later rows of a draft.
        promptless = self.program in _SHELLS and not self.canonical and not self.line.left.strip()
        return not self.line.has_draft and not (
            promptless and self.typed_on and self._is_interactive_shell()
        )

    @property
    def continuing(self) -> bool:
        """Whether a shell is asking for the rest of a command."""
        if self.stage in (Stage.READY, Stage.CONTINUING):
            return self.stage is Stage.CONTINUING
        return bool(self.line and self.line.continues) and self.program in _SHELLS

    @property
    def waits_for_input(self) -> bool:
        known = None if self.relayed else self.watching
        return bool(self.prompt or self.full_screen) if known is None else known

    @property
    def shell(self) -> bool:
        """Whether a shell is at its first prompt, where a line starts a command."""
        if self.stage is Stage.READY:
            return True
        if not self.line or self.continuing or self.full_screen:
            return False
        if _YES_OR_NO.search(self.line.left):  # as a start-up file may ask
            return False
        if self.modes and not self.modes.transparent:
            if not self._is_interactive_shell():
                return False
            if not self.canonical:
                return True
            # A shell with a line editor is in canonical mode only while it runs something.
            plain = self.program in _PLAIN_SHELLS or "--noediting" in self.argv
            shown = self.line.left if self.modes.echo else _SHELL_PROMPT.search(self.prompt)
            return plain and bool(shown)
        if _OTHER_PROMPT.fullmatch(self.prompt):
            return False
        is_question = self.line.left.rstrip()[-1:] in ("", ":", "?")
        return bool(_SHELL_PROMPT.search(self.prompt)) or (self.bracketed and not is_question)

    @property
    def is_no_shell(self) -> bool:
        """Whether the session's own program has settled down as something other than a shell."""
        if not self.is_program or self.program in _SHELLS | _RELAYS or self.relayed:
            return False
        return self.ready and bool(self.watching or not self.canonical)

    def patience(self, *, familiar: bool, prompts_seen: bool, prompt_seen: bool) -> float:
        """How long this view must hold before the program counts as ready for a line.

        `familiar` says that it was found ready before while it looked much the same.
        `prompts_seen` says that the session has shown prompts before, and `prompt_seen` this one.
        """
        without_prompt = _WORKING if prompts_seen else _STARTING
        watching = None if self.relayed else self.watching
        if self.pending:
            return _STARTING if self.relayed else _NEVER
        if self.stage in (Stage.PROMPTING, Stage.LISTENING):
            return _WORKING
        if self.line is None:  # it is starting, or shows a menu
            return _NEVER if self.bracketed or self.blank else _STARTING
        if watching is False:
            if self.canonical:
                return _NEVER
            return _DRAWING if familiar and self.prompt else _WORKING  # some poll and never wait
        if self.stage is Stage.READY or (familiar and self.answered):
            return 0
        if self.prompt:
            # Behind a relay, input that a starting program discards is echoed all the same.
            trusted = familiar or prompt_seen or self.bracketed or not self.relayed
            return 0 if trusted or _SURE_PROMPT.search(self.prompt) else _STARTING
        if watching and (self.canonical or self.blocked):
            return 0
        has_editor = self.quotes or (self.full_screen and not self.blank)
        if self.canonical or ((self.blank or self.relayed) and not has_editor):
            return _DRAWING if familiar else without_prompt
        return _DRAWING

    def _is_interactive_shell(self) -> bool:
        is_applet = any(os.path.basename(word) == "busybox" for word in self.argv[:1])
        words = iter(self.argv[1 + is_applet :])
        for word in words:
            if _TAKES_A_VALUE.fullmatch(word):
                next(words, None)
            elif word == "-s":  # the words that follow are arguments, and name no script
                break
            elif _RUNS_A_STRING.fullmatch(word) or not word.startswith(("-", "+")):
                return False
        return self.program in _SHELLS
