"""`run` gives the same results whatever the user has defined, set or half typed in the shell."""

import contextlib
import re
from pathlib import Path

import pytest

from harness import eventually, shells
from harness.calls import AMPLE
from harness.shells import EDITING, POSIX, kind
from zmxsession import InputRefused, Result
from zmxsession._dialogue import pieces

pytestmark = pytest.mark.one_dialect

SCRIPTS = "".join(path.read_text() for path in Path(pieces.__file__).with_name("scripts").iterdir())
RESERVED = "if then elif else fi case esac in for while until do done function time"
#: Every word in the scripts that could be the name of a user's alias or variable.
WORDS = sorted(set(re.findall(r"\b[A-Za-z]\w*", SCRIPTS)) - set(RESERVED.split()))


@pytest.fixture
def shell(argv, zmx_session, tmp_path):
    return zmx_session(argv, cwd=tmp_path, extra_env={"HOME": str(tmp_path)})


@pytest.fixture(params=["before the set-up", "in a job"])
def configure(request, shell, argv, tmp_path):
    """Has the shell read settings from a file."""

    def read(settings):
        (tmp_path / "settings").write_text(settings + "\n")
        line = "source ./settings" if kind(argv) == "fish" else ". ./settings"
        if request.param == "in a job":
            shell.run(line, 10)
        else:
            shell.expect(re.compile(r"[$#%>] "))
            shell.sendline(line + "; /bin/echo be''gun")
            shell.expect("begun")

    return read


def leave_draft(shell, text, after="true", then=""):
    """Types a text, and `then` some keys, at the prompt that follows the job `after`."""
    shell.run(after, 10)
    shell.expect(re.compile(r"[$#%>] "))
    shell.send(text + then)
    shell.wait_for(text)


def check_jobs(shell):
    """Takes each way that a command can go. No word in them can be an alias."""
    assert shell.run("'/bin/sh' '-c' 'echo é; exit 3'", 10) == Result("é\n", 3)
    assert shell.run("'/bin/echo' '('\n'/bin/echo' '!!'", 10) == Result("(\n!!\n", 0)
    assert shell.run("'/bin/echo' 'long' #" + "x" * 20_000, 10) == Result("long\n", 0)
    assert shell.run("'/bin/echo' 'unclosed", 10).exit_code not in (0, 130)
    assert shell.run("'/bin/echo' 'last'", 10) == Result("last\n", 0)


@shells.each()
def test_aliases_change_the_job_and_nothing_else(shell, argv, configure, tmp_path):
    if kind(argv) == "fish":
        builtins = ("printf", "commandline", "bind", "functions", "source", "true")
        real = [*(f"builtin {name}" for name in builtins), "command sh", "command stty"]
        # fish's own functions use some of these, so only a call from ours counts.
        ours = "status stack-trace | string match -qr '^in function ._zs_'"
        settings = "".join(
            f"function {each.split()[1]}; {ours}; and echo >spoiled; {each} $argv; end\n"
            for each in real
        )
        configure(settings + "alias mine '/bin/echo seen'")
    else:
        names = [*WORDS, ":", "[", *(["-c", "-L", "0"] if kind(argv) == "zsh" else [])]
        aliases = " ".join(f"'{name}=>>spoiled'" for name in names)
        configure(f"alias {'-g --' * (kind(argv) == 'zsh')} {aliases} mine=\"'/bin/echo' 'seen'\"")
    check_jobs(shell)
    assert shell.run("mine", 10) == Result("seen\n", 0)
    assert not (tmp_path / "spoiled").exists()


@shells.each(*POSIX)
def test_a_read_only_variable_is_not_taken_for_one_of_ours(shell, configure):
    names = [word for word in WORDS if re.fullmatch("[a-z]+", word)]
    names.remove("match")  # which zsh itself sets
    configure("\n".join(f'[ "${{{name}+set}}" ] || readonly {name}=0' for name in names))
    check_jobs(shell)


@pytest.mark.parametrize("name", ["HISTIGNORE", "histchars", "PAGER", "LC_ALL", "PROMPT_EOL_MARK"])
@shells.each(*POSIX)
def test_a_setting_that_jobs_borrow_may_be_read_only(shell, configure, name):
    configure(f"readonly {name}")
    check_jobs(shell)
    assert shell.run("echo $GIT_PAGER", 10) == Result("cat\n", 0)
    shell.sendline('echo "[${GIT_PAGER-none} ${ZMXSESSION_JOB-none}]"')
    shell.expect("[none none]")


@shells.each(*POSIX)
def test_a_person_may_make_the_pager_read_only_between_jobs(shell):
    shell.run("true", 10)
    shell.sendline("readonly PAGER; echo fi''xed; (exit 4)")
    shell.expect("fixed")
    assert shell.run("echo $?", 10) == Result("4\n", 0)


@pytest.mark.parametrize("name", ["PROMPT_COMMAND", "PS1"])
@shells.each("bash")
def test_a_read_only_prompt_is_named_as_the_cause(argv, zmx_session, tmp_path, name):
    (tmp_path / ".bashrc").write_text(f"readonly {name}")
    shell = zmx_session(argv[:1], extra_env={"HOME": str(tmp_path)})
    for _ in range(2):
        with pytest.raises(InputRefused, match=f"{name} is read-only"):
            shell.run("echo early", 10)
    shell.sendline(f"exec {argv[0]} --norc")
    assert shell.run("echo ok", 10) == Result("ok\n", 0)


@shells.each("bash")
def test_a_function_named_history_does_not_keep_the_set_up_in_it(argv, zmx_session, tmp_path):
    (tmp_path / ".bashrc").write_text("history() { :; }")
    shell = zmx_session(argv[:1], extra_env={"HOME": str(tmp_path)})
    assert shell.run("builtin history", 10) == Result("", 0)


@pytest.mark.parametrize("start", ["", "true; ", "true &&\t", "if true; then\n  "])
@shells.each("bash", "dash", "busybox")
def test_an_alias_from_a_file_works_on_the_next_line(shell, tmp_path, start):
    (tmp_path / "aliases").write_text("alias hi='echo hello'")
    end = "; fi" if "if" in start else ""
    assert shell.run(f"{start}. ./aliases{end}\nhi", 10) == Result("hello\n", 0)


@shells.each("dash", "busybox")
def test_a_plain_shell_takes_jobs_without_its_aliases(shell, configure):
    configure("unalias -a")
    check_jobs(shell)
    shell.sendline("unalias -a; echo go''ne; (exit 4)")
    shell.expect("gone")
    assert shell.run("echo $?", 10) == Result("4\n", 0)


@shells.each("fish")
def test_fish_needs_no_ifs(shell, configure):
    configure("set -g IFS ''; for f in a b; function $f -e fish_postexec; echo hook; end; end")
    assert shell.run('echo "[$IFS]"', 10) == Result("[]\n", 0)


@pytest.mark.parametrize("setting", ["emulate sh", "emulate ksh", "setopt rcquotes ksharrays"])
@shells.each("zsh")
def test_zsh_may_have_another_shells_options(shell, configure, setting):
    configure(setting)
    check_jobs(shell)


@pytest.mark.parametrize("option", ["promptsp", "promptcr"])
@shells.each("zsh")
def test_what_precmd_prints_is_no_output_whatever_the_options(shell, configure, option):
    configure(f'unsetopt {option}; precmd() {{ print "after $?" }}; was=$functions[precmd]')
    for _ in range(2):
        assert shell.run("printf a; (exit 3)", 10) == Result("a", 3)
        shell.expect("after 3")
    shell.sendline(f'[[ $was == "$functions[precmd]" && ! -o {option} ]] && echo sa""me')
    shell.expect("same")


@shells.each(*POSIX)
def test_a_stray_closing_word_gets_the_shells_message(shell):
    for command in ("echo a; }", "f() {\n true\n}\n}", "true; }; { true", "true; do :; done"):
        result = shell.run(command, 10)
        assert re.search("(syntax|parse) error", result.output.lower())
        assert result.exit_code not in (0, 130)
        assert shell.run("echo next", 10) == Result("next\n", 0)


@shells.each()
def test_ctrl_d_ends_the_input_of_a_job_that_has_only_just_started(shell, argv, tmp_path):
    if kind(argv) == "fish":  # which sets its title, and only then hands the terminal over
        hold = "while test \"$argv\" = 'cat >file' -a ! -e sent; end"
        shell.run(f"function fish_title; {hold}; end", 10)
    job = shell.start("cat >file", 10)
    shell.sendline("abc")
    shell.press("C-d")
    (tmp_path / "sent").touch()
    assert job.wait(10).exit_code == 0
    assert (tmp_path / "file").read_text() == "abc\n"


@pytest.mark.parametrize("key", ["C-x", "C-v"])
@shells.each(*EDITING)
def test_a_key_that_waits_for_another_spoils_neither_job_nor_draft(shell, argv, key, tmp_path):
    shells.skip_if_drafts_are_waited_for(argv)
    if key == "C-v" and shells.is_before(argv, "bash", 4, 4):
        pytest.skip("before 4.4, bash gives no access to the draft")
    leave_draft(shell, "touch éA")
    shell.press(key)
    assert shell.run("echo job", 10) == Result("job\n", 0)
    shell.wait_for(re.compile(r"job\n.*touch éA", re.DOTALL))
    shell.sendline("B")
    eventually((tmp_path / "éAB").exists)


@shells.each("zsh")
def test_a_knock_replaces_no_character_in_vi_mode(shell, tmp_path):
    leave_draft(shell, "touch AB", after="bindkey -v", then="\x1br")
    assert shell.run("echo job", 10) == Result("job\n", 0)
    shell.sendline()
    eventually((tmp_path / "AB").exists)


@shells.each("fish")
def test_fish_never_loses_a_draft(shell, tmp_path):
    leave_draft(shell, "touch A")
    with contextlib.suppress(InputRefused):  # fish 3.4 waits for the draft to go
        shell.run("true", AMPLE)
        shell.wait_for(re.compile(r"touch A\s*\Z"))
    shell.sendline()
    eventually((tmp_path / "A").exists)


@shells.each("bash")
def test_keys_that_garble_the_set_up_line_are_named_as_a_cause(argv, zmx_session, tmp_path):
    (tmp_path / ".bashrc").write_text(r"""bind '"(": "\C-v()\C-b"'""")
    shell = zmx_session(argv[:1], extra_env={"HOME": str(tmp_path)})
    shell.expect(re.compile(r"[$#] "))
    with pytest.raises(InputRefused, match="keys that change what is typed"):
        shell.run("true", AMPLE)
