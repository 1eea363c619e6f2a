"""`run` in each shell: as if typed, out of the history, and never into the wrong place."""

import os
import re
import shutil
import subprocess
import sys

import psutil
import pytest

from harness import eventually, shells, sshd
from harness.calls import refused
from harness.programs import BASH, RELAY
from harness.shells import EDITING, POSIX, kind
from zmxsession import InputRefused, Output, OutputLost, Result, SessionExited, WaitTimeout
from zmxsession._dialogue import pieces, shell_input
from zmxsession._dialogue.front import Front

pytestmark = pytest.mark.one_dialect

VI_MODE = {
    "bash": "set -o vi",
    "zsh": "bindkey -v",
    "fish": "set fish_key_bindings fish_vi_key_bindings; $fish_key_bindings; set fish_bind_mode insert",
}


@pytest.fixture
def shell(argv, zmx_session, tmp_path):
    return zmx_session(argv, size=(24, 60), cwd=tmp_path, extra_env={"HOME": str(tmp_path)})


def at_prompt(shell):
    """Waits until the shell has drawn the prompt behind the last job."""
    shell.expect(re.compile(r"[$#%>] "))


@shells.each(*POSIX)
def test_run_gives_exactly_the_output_and_the_code(shell):
    cases = {
        "true": ("", 0),
        "false": ("", 1),
        "": ("", 0),
        " # only a comment": ("", 0),
        "printf 'no end'; (exit 200)": ("no end", 200),
        "echo $?": ("200\n", 0),
        "echo out; echo err >&2": ("out\nerr\n", 0),
        "printf 'a\\r\\nb\\rc\\n\\n'": ("a\r\nb\rc\n\n", 0),
        "printf '%s\\n' '你好\t!! \\n' # a comment": ("你好\t!! \\n\n", 0),
        "echo 'it'\\''s' \"$((1 + 1))!x\" '#7770:\x15'": ("it's 2!x #7770:\x15\n", 0),
        "printf '\\033[31mred\\033[m'": ("red", 0),
        "echo " + "w" * 200: ("w" * 200 + "\n", 0),
        "echo a\n\nfalse\n": ("a\n", 1),
        "cat <<'END'\n" + "a $line `of` text\n" * 200 + "END": ("a $line `of` text\n" * 200, 0),
        "cd /; kept=yes; f() { echo function; }; PS1='odd> '; IFS=m1": ("", 0),
        "pwd; echo $kept; f": ("/\nyes\nfunction\n", 0),
        "seq 1 50000": ("".join(f"{n}\n" for n in range(1, 50001)), 0),
    }
    for command, expected in cases.items():
        assert shell.run(command, 30) == Result(*expected)
    assert shell.run("printf '\\033[1mx'", 10, escapes=True).output == "\x1b[1mx"
    assert shell.run("sleep 100 &", 10).exit_code == 0


@shells.each("fish")
def test_run_works_in_fish(shell):
    cases = {
        "echo hi; false": ("hi\n", 1),
        "echo $status": ("1\n", 0),
        "printf '\\rno end'": ("\rno end", 0),
        "set kept '你好\t\\\\'\necho $kept # a comment": ("你好\t\\\n", 0),
        "echo " + "w" * 5000: ("w" * 5000 + "\n", 0),
    }
    for command, expected in cases.items():
        assert shell.run(command, 30) == Result(*expected)
    assert shell.run("printf '\\e[1mx'", 10, escapes=True).output == "\x1b[1mx"


@shells.each()
def test_a_malformed_command_fails_and_leaves_the_shell_ready(shell, tmp_path):
    for command in ("echo 'unclosed", "if true; then", "echo $(if", "-x", ")", "true &&", "{ true"):
        assert shell.run(command, 10).exit_code != 0
        assert shell.run("echo next\ntrue", 10) == Result("next\n", 0)
    shell.run("true \\", 10)
    assert shell.run("echo next\ntrue", 10) == Result("next\n", 0)
    assert shell.run("if true; thn\nfi\ntouch A", 10).exit_code != 0
    assert not (tmp_path / "A").exists()


@shells.each(*POSIX)
def test_run_returns_when_the_shell_drops_the_line_by_itself(shell):
    assert shell.run('echo "${unset:?}"', 10).exit_code != 0
    assert shell.run("sh -c 'kill -INT $$'", 10).exit_code == 130
    assert re.search("hello|end of file", shell.run("cat <<END\nhello\n END", 10).output)


@shells.each(*POSIX)
def test_set_e_acts_as_when_typed(shell):
    shell.run("set -eu", 10)
    assert shell.run("false && true", 10) == Result("", 1)
    assert shell.run("echo $?", 10) == Result("1\n", 0)
    assert shell.run("sh -c 'exit 5'; echo never", 10).exit_code == 5
    assert shell.wait(10).code == 5


@shells.each("bash")
def test_traps_and_the_last_argument_act_as_when_typed(shell):
    shell.run("trap 'echo failed' ERR", 10)
    assert shell.run("false last", 10) == Result("failed\n", 1)
    shell.run("trap - ERR; : last", 10)
    assert shell.run("echo $_", 10).output == "last\n"
    shell.run("trap 'echo \"[$BASH_COMMAND]\"' DEBUG", 10)
    assert shell.run("echo next", 10).output == "[echo next]\nnext\n"


@shells.each(*POSIX)
def test_a_traced_shell_shows_only_the_commands_own_trace(shell):
    shell.run("PS4='trace '; set -x", 10)
    assert shell.run("echo one", 10).output == "trace echo one\none\n"
    assert shell.run("(exit 3)", 10).exit_code == 3


@shells.each(*EDITING)
def test_a_person_sees_the_command_and_its_output_and_nothing_else(shell):
    shell.run("echo one", 10)
    shell.run("echo two", 10)
    text = shell.wait_for("\ntwo\n").before
    assert [word for word in text.split() if not re.search("[$#%>@~]", word)] == [
        *("echo", "one", "one", "echo", "two")
    ]
    assert "_zs" not in text
    assert "7770" not in text


@pytest.mark.parametrize("mode", ["emacs", "vi"])
@shells.each(*EDITING)
def test_a_draft_is_set_aside_and_put_back(shell, argv, mode, tmp_path):
    shells.skip_if_drafts_are_waited_for(argv)
    shell.run(VI_MODE[kind(argv)] if mode == "vi" else "true", 10)
    at_prompt(shell)
    shell.send("touch A")
    shell.wait_for("touch A")
    if mode == "vi":
        shell.press("Escape")
    for _ in range(2):
        assert shell.run("echo ok", 10) == Result("ok\n", 0)
    assert not (tmp_path / "A").exists()
    shell.wait_for(re.compile(r"touch A\s*\Z"))
    shell.sendline()
    eventually((tmp_path / "A").exists)


@shells.each()
def test_a_draft_in_a_shell_that_is_not_set_up_is_waited_for(argv, zmx_session, tmp_path):
    shell = zmx_session(argv, cwd=tmp_path, extra_env={"EDITOR": "vi"})  # zsh's mode follows that
    at_prompt(shell)
    shell.send("touch A")
    shell.wait_for("touch A")
    if kind(argv) == "zsh":
        shell.press("Escape")
    refused("draft", shell.run, "echo ok")
    assert not (tmp_path / "A").exists()
    shell.sendline()
    assert shell.run("ls A", 10) == Result("A\n", 0)


@shells.each(*EDITING)
def test_a_shell_is_set_up_in_vi_command_mode(shell, argv):
    at_prompt(shell)
    shell.sendline(VI_MODE[kind(argv)] + "; echo be''gun")
    shell.expect("begun")
    at_prompt(shell)
    shell.press("Escape")
    assert shell.run("echo ok", 10) == Result("ok\n", 0)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("cat >file", "cat"),
        ("sh -c 'stty -echo; printf Password:\\ ; cat >file; echo'", "password"),
        ("vim -u NONE -n -i NONE file", "vim"),
    ],
    ids=["cat", "password", "vim"],
)
@pytest.mark.parametrize("set_up", [False, True])
def test_run_types_nothing_into_another_program(zmx_session, tmp_path, line, named, set_up):
    if not shutil.which(line.split()[0]):
        pytest.skip("not installed")
    shell = zmx_session(BASH, cwd=tmp_path)
    shell.run("true", 10) if set_up else at_prompt(shell)
    shell.sendline(line)
    refused(named, shell.run, "echo ok")
    shell.send(":wq\r" if named == "vim" else "\x04")
    assert shell.run("stty echo; cat file", 10) == Result("", 0)


@pytest.mark.parametrize("relay", [[], RELAY], ids=["here", "relayed"])
def test_run_types_nothing_into_a_program_that_a_key_opened(zmx_session, tmp_path, relay):
    shell = zmx_session(relay + BASH, cwd=tmp_path)
    (tmp_path / "editor").write_text(r"printf '\033[?1049hediting$ '; stty raw; head -c 1 >file")
    shell.run("""bind -x '"\\C-t": sh editor; printf "\\033[?1049l"'""", 10)
    at_prompt(shell)
    shell.press("C-t")
    shell.wait_for("editing")
    with pytest.raises(InputRefused, match="full-screen"):
        shell.run("echo early", 0.2)
    shell.send("q\n")
    assert shell.run("cat file", 10) == Result("q", 0)


def test_run_types_nothing_into_a_picker_that_stays_on_the_main_screen(zmx_session, tmp_path):
    shell = zmx_session(BASH, cwd=tmp_path)
    (tmp_path / "picker").write_text(
        "t=$(stty -g); stty raw; printf 'pi''ck> '; head -c 1; stty $t"
    )
    shell.run("""bind -x '"\\C-t": picked=$(sh picker | tee /dev/tty)'""", 10)
    at_prompt(shell)
    shell.press("C-t")
    shell.wait_for("pick> ")
    with pytest.raises(InputRefused, match="nothing was typed"):
        shell.run("echo early", 0)
    shell.send("q")
    assert shell.run("echo $picked", 10) == Result("pick> q\n", 0)


@pytest.mark.parametrize("prompt", ["Name: ", "Update? [Y/n] "])
@shells.each("bash", "dash")
def test_run_does_not_answer_a_persons_read(shell, argv, prompt):
    shell.run("true", 10)
    at_prompt(shell)  # or the terminal's echo of the line comes first, and the prompts share a row
    shell.sendline(f"read {'-e' * (kind(argv) == 'bash')} -p '{prompt}' x")
    shell.wait_for("\n" + prompt)
    with pytest.raises(InputRefused, match="nothing was typed"):
        shell.run("echo early", 0.3)
    shell.sendline("answer")
    assert shell.run("echo $x", 10).output == "answer\n"


def test_a_program_that_is_no_shell_is_refused_at_once(zmx_session):
    with pytest.raises(InputRefused, match="no shell"):
        zmx_session([sys.executable, "-q"]).run("echo ok", 3600)


@shells.each("bash", "zsh")
def test_run_does_not_finish_somebodys_unfinished_command(shell):
    shell.run("PS2='more$ '", 10)
    shell.sendline("echo 'open")
    shell.wait_for("\nmore$ ")
    with pytest.raises(InputRefused):
        shell.run("echo ok", 0.3)
    shell.interrupt()
    assert shell.run("echo ok", 10) == Result("ok\n", 0)


HISTORY = {
    "bash": (".bash_history", "HISTSIZE=500; PROMPT_COMMAND='history -a'", "{}\n"),
    "zsh": (
        ".zsh_history",
        "HISTFILE=~/.zsh_history HISTSIZE=500 SAVEHIST=500; setopt incappendhistory",
        "{}\n",
    ),
    "fish": (".local/share/fish/fish_history", "", "- cmd: {}\n  when: 1\n"),
}


@shells.each(*EDITING)
def test_the_history_has_the_persons_commands_and_none_of_runs(argv, zmx_session, tmp_path):
    name, settings, entry = HISTORY[kind(argv)]
    path, old = tmp_path / name, [f"old {n}" for n in range(495)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(map(entry.format, old)))
    for folder in (".local/share", ".cache"):  # or fish fills them in the background
        (tmp_path / folder / "fish/generated_completions").mkdir(parents=True)
    for start_up in (".bashrc", ".zshrc"):
        (tmp_path / start_up).write_text(settings)
    shell = zmx_session(argv[:1], extra_env={"HOME": str(tmp_path), "XDG_DATA_HOME": None})
    for _ in range(10):
        shell.run("echo job", 10)
    listing = shell.run("history | cat" if kind(argv) != "zsh" else "fc -l 1", 10).output
    if shells.is_before(argv, "fish", 3, 5):  # which lists the set-up line, but never saves it
        listing = listing.partition("\n")[2]
    assert re.findall(r"old \d+|job|x23", listing) in (old, old[::-1])
    at_prompt(shell)
    shell.sendline("echo per''son")
    shell.expect("person")
    shell.run("exit", 10)
    shell.wait(10)
    kept = [line.removeprefix("- cmd: ") for line in path.read_text().splitlines()]
    assert [line for line in kept if not line.startswith("  when")] == [*old, "echo per''son"]


@pytest.mark.skipif(not (shutil.which("git") and shutil.which("less")), reason="not installed")
@shells.each("bash", "zsh", "fish", "dash")
def test_a_job_does_not_page_and_a_person_still_does(shell, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "config", "core.pager", "less -P paging"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "line\n" * 60], check=True)
    assert shell.run("git log", 10).output.count("line") == 60
    at_prompt(shell)
    shell.sendline("git log")
    shell.wait_for("paging")


@shells.each("zsh")
def test_the_set_up_stays_out_of_the_history_if_a_plugin_wraps_tab(argv, zmx_session, tmp_path):
    wrapper = "tab() { emulate -L zsh; zle .expand-or-complete; }; zle -N expand-or-complete tab"
    (tmp_path / ".zshrc").write_text(wrapper)
    shell = zmx_session(argv[:1], extra_env={"HOME": str(tmp_path)})
    assert "x23" not in shell.run("fc -l 1", 10).output


@shells.each("bash", "zsh")
def test_what_a_job_sets_stays_set(shell):
    shell.run("export PAGER=most", 10)
    assert shell.run("echo $PAGER", 10).output == "cat\n"
    shell.sendline('echo "[$PAGER ${GIT_PAGER-none} ${ZMXSESSION_JOB-none}]"')
    shell.expect("[most none none]")


def test_a_job_may_add_to_what_the_history_ignores(zmx_session):
    shell = zmx_session(BASH, extra_env={"HISTIGNORE": "ls"})
    shell.run('HISTIGNORE="$HISTIGNORE:cd"', 10)
    shell.sendline('echo "[$HISTIGNORE]"')
    shell.expect("[ls:cd]")


HOOKS = {
    "bash": 'hook() { echo "after $?"; PS1="line\\nmine$ "; }; PROMPT_COMMAND=hook; PS0=before',
    "zsh": "precmd() { echo after $?; PS1=$'line\\nmine$ '; }; preexec() { echo before; }",
    "fish": "function a -e fish_postexec; echo after $status; end; function b -e fish_preexec; "
    "echo before; end; function fish_prompt; printf 'line\\nmine$ '; end",
}


@pytest.mark.parametrize("when", ["before", "after"])
@shells.each(*EDITING)
def test_the_users_hooks_run_and_print_outside_the_result(shell, argv, when):
    if when == "before":
        at_prompt(shell)
        shell.sendline(HOOKS[kind(argv)])
        shell.wait_for("\nmine$ ")
    else:
        assert shell.run(HOOKS[kind(argv)] + "; false", 10).exit_code == 1
    for _ in range(2):
        assert shell.run("echo hi; sh -c 'exit 7'", 10) == Result("hi\n", 7)
        shell.expect("after 7")


@pytest.mark.parametrize("option", ["--posix", "--noediting"])
def test_run_works_in_other_modes_of_bash(zmx_session, option):
    shell = zmx_session([*BASH, option], extra_env={"HISTFILE": ""})
    assert shell.run("echo a\nfalse", 10) == Result("a\n", 1)
    assert shell.run("history", 10) == Result("", 0)


@pytest.mark.usefixtures("portable")
@shells.each()
def test_run_needs_none_of_the_evidence_that_only_linux_has(shell):
    assert shell.run("echo first", 20) == Result("first\n", 0)
    shell.sendline("sh -c 'echo be$0; cat >file' gun")
    shell.expect("begun")
    with pytest.raises(InputRefused):
        shell.run("echo early", 0.2)
    shell.press("C-d")
    assert shell.run("cat file", 20) == Result("", 0)


@shells.each("bash")
def test_a_job_may_remove_the_hooks(shell):
    assert shell.run("unset PROMPT_COMMAND PS0; PS1='new$ '; echo a; false", 10) == Result("a\n", 1)
    assert shell.run("echo next", 10) == Result("next\n", 0)


@shells.each()
def test_a_command_that_ends_the_shell_gives_its_code(shell):
    assert shell.run("exit 3", 10).exit_code == 3
    with pytest.raises(SessionExited):
        shell.run("true")


@shells.each("dash")
def test_the_code_is_given_if_the_session_ends_during_a_look_for_the_next_shell(shell, monkeypatch):
    shell.run("true", 10)
    recorder, look = psutil.Process(shell.pid).parent(), Front.look

    def look_once_ended(*arguments):
        recorder.resume()
        shell.wait(10)
        return look(*arguments)

    recorder.suspend()  # so the shell is gone, and the session is not
    job = shell.start("exit 3", 10)
    monkeypatch.setattr(Front, "look", look_once_ended)
    assert job.wait(10).exit_code == 3


@pytest.mark.parametrize("outer", ["set up", "not set up"])
@pytest.mark.parametrize("relay", [[], RELAY], ids=["here", "relayed"])
def test_run_follows_nested_and_replaced_shells(zmx_session, outer, relay):
    shell = zmx_session(relay + BASH, extra_env={"PS1": "$ "})
    if outer == "set up":
        assert shell.run("echo a; exec bash --norc", 20) == Result("a\n", 0)
    else:
        at_prompt(shell)
    shell.sendline("PS1='inner$ ' sh")
    shell.wait_for("\ninner$ ")
    assert shell.run("echo $0", 20).output == "sh\n"
    assert shell.run("exit 4", 20).exit_code == 4
    assert shell.run("echo $0", 20).output == "bash\n"


@pytest.mark.skipif(not sshd.AVAILABLE, reason="ssh is not installed")
@shells.each()
def test_run_works_behind_ssh_and_after_it(argv, zmx_session, connect, tmp_path):
    env = {name: os.environ[name] for name in ("PATH", "LC_ALL", "ZMXSESSION_TEST_RUN")}
    with sshd.Sshd(tmp_path / "host", env=env, delay=0.01) as server:
        shell = zmx_session(BASH, extra_env={"PS1": "near$ "})
        shell.wait_for("near$ ")
        shell.sendline(" ".join([*server.ssh, "-tt", server.host, *argv]))
        assert shell.run("echo $HOME; false", 20) == Result(f"{tmp_path}/host\n", 1)
        job = shell.start("sh -c 'printf 50%%; read x; echo \"[$x]\"'", 20)
        job.expect("50%")
        with pytest.raises(WaitTimeout, match="still busy"):
            connect(shell.name).run("echo early", 0.3)
        shell.sendline("answer")
        assert job.wait(10).output == "50%answer\n[answer]\n"
        if kind(argv) in ("bash", "zsh"):
            server.cut()
            shell.wait_for(re.compile(r"near\$ ?\Z"))
        else:  # at a prompt, the answer to its query could reach the outer shell
            job = shell.start("sleep 100", 20)
            server.cut()
            assert job.wait(20).exit_code == 255
        assert shell.run("echo $0", 20).output == "bash\n"


@shells.each("bash", "zsh", "dash")
def test_output_through_a_pipe_is_an_error_and_not_a_wrong_result(shell, argv):
    shell.run("mkfifo pipe; (cat pipe &); exec >pipe", 10)
    with pytest.raises(OutputLost, match=r"code 3.*pipe"):
        shell.run("echo la''te; (exit 3)", 10)
    shell.wait_for("late")
    if kind(argv) == "dash":  # which draws no new prompt behind what came through the pipe
        shell.sendline()
    with pytest.raises(OutputLost):
        shell.run("exec >log 2>&1", 10)
    assert shell.run("echo log''ged; false", 10) == Result("", 1)
    assert shell.run("exec >/dev/tty 2>&1; grep -c 'l[o]gged' log", 10).output == "1\n"


def test_an_unterminated_title_does_not_swallow_the_rest(zmx_session):
    result = zmx_session(BASH).run(r"printf '\033]0;title\none\ntwo\n'", 10)
    assert result.output == result.text == "title\none\ntwo\n"


@shells.each("bash", "dash")
def test_an_earlier_mark_is_plain_output(shell, tmp_path):
    events, printed = shell.events(Output), b""
    shell.run("false", 10)
    shell.run("true", 10)
    while printed.count(b";A;") < 2:
        printed += next(events).data
    marks = b"".join(re.findall(rb"\x1b\]7770;1;.*?\x07", printed))
    (tmp_path / "marks").write_bytes(marks + b"after")
    assert shell.run("cat marks", 10, escapes=True) == Result(marks.decode() + "after", 0)


@shells.each(*EDITING)
def test_ctrl_c_while_the_shell_listens_leaves_the_terminal_in_order(shell):
    shell.run("true", 10)
    at_prompt(shell)
    events, printed = shell.events(Output, since=shell.position), b""
    shell.press("C-^")
    while b";L;" not in printed:
        printed += next(events).data
    shell.interrupt()
    assert {"echo", "icanon"} <= set(shell.run("stty -a", 20).output.split())


@shells.each("bash")
def test_a_job_that_ctrl_c_overtakes_does_not_get_the_next_commands_code(shell, tmp_path):
    shell.run('eval "real$(declare -f _zs_put)"; _zs_put() { real_zs_put; kill -INT $$; }', 10)
    job = shell.start("echo begun; sleep 0.2; touch A", 10)
    shell.sendline("true")
    assert job.wait(10).exit_code != 0 or (tmp_path / "A").exists()


@shells.each("bash")
def test_a_job_that_ctrl_c_leaves_on_the_line_is_knocked_at_again(shell, argv, tmp_path):
    if shells.is_before(argv, "bash", 5, 1):
        pytest.skip("its editor handles Ctrl-C in another way")
    # As when readline drops the macro for Ctrl-C, and bash acts on the signal only at the next key.
    put_off = (
        'eval "real$(declare -f _zs_take)"; _zs_take() { [[ $_zs_job ]] && kill -INT $$; '
        "real_zs_take; _zs_then n ''; printf ^C >&0; }"
    )
    shell.run(put_off, 10)
    assert shell.run("touch A", 20).exit_code == 130
    assert not (tmp_path / "A").exists()


@shells.each("zsh")
def test_a_job_that_ctrl_c_overtakes_as_it_begins_is_no_success(shell, tmp_path):
    strike = "[[ $1 != S || -e struck ]] || { : >struck; kill -INT $$; :; }"
    shell.run(f"functions -c _zs_mark real; _zs_mark() {{ real $@; {strike} }}", 10)
    assert shell.run("touch A", 10).exit_code == 130
    assert not (tmp_path / "A").exists()
    assert shell.run("echo next", 10) == Result("next\n", 0)


DIES_WHILE_TYPING = """
from zmxsession._input.turn import Turn
write, writes = Turn.write, iter(range(int(sys.argv[2])))
Turn.write = lambda *args: os._exit(0) if next(writes, None) is None else write(*args)
Session.connect(sys.argv[1]).run("touch A; : " + "x" * 300_000)
"""


@pytest.mark.parametrize("writes", [1, 20])
@shells.each()
def test_a_caller_that_dies_while_typing_leaves_nothing(shell, script, tmp_path, writes):
    shell.run("true", 10)
    assert script(DIES_WHILE_TYPING, shell.name, writes).wait() == 0
    assert shell.run("echo next", 20) == Result("next\n", 0)
    assert not (tmp_path / "A").exists()


@shells.each(*EDITING)
def test_keys_that_a_person_presses_while_the_shell_listens_are_kept(shell, argv, monkeypatch):
    shells.skip_if_drafts_are_waited_for(argv)

    def of_job(*arguments, real=pieces.of_job):
        shell.send("t''wo")
        return real(*arguments)

    shell.run("true", 10)
    at_prompt(shell)
    shell.send("echo one !\x02")  # with the cursor before the last character
    shell.wait_until(lambda screen: screen.cell(*screen.cursor).text == "!")
    monkeypatch.setattr(pieces, "of_job", of_job)
    assert shell.run("echo job", 10) == Result("job\n", 0)
    shell.sendline()
    shell.expect("one two!\n")


@shells.each()
def test_keys_that_a_person_presses_during_the_set_up_are_kept(shell, argv, monkeypatch):
    def script(*arguments, real=pieces.script):
        shell.send("kept=' é'\r" if kind(argv) != "fish" else "set kept ' é'\r")
        return real(*arguments)

    monkeypatch.setattr(pieces, "script", script)
    assert shell.run('echo "[$kept]"', 20) == Result("[ é]\n", 0)


@shells.each("bash")
def test_keys_from_the_set_up_do_not_go_to_a_program_that_has_started_since(shell, monkeypatch):
    def script(*arguments, real=pieces.script):
        shell.send("stray")
        return real(*arguments)

    def give_back(*arguments, real=shell_input.ShellInput.give_back):
        shell.sendline("echo be''gun; cat >file")
        shell.expect("begun\n")
        monkeypatch.setattr(shell_input, "PATIENCE", 0.1)
        real(*arguments)
        shell.send("end\r\x04")

    monkeypatch.setattr(pieces, "script", script)
    monkeypatch.setattr(shell_input.ShellInput, "give_back", give_back)
    assert shell.run("cat file", 30) == Result("end\n", 0)


def test_no_enter_is_typed_on_the_word_of_another_host(zmx_session, monkeypatch):
    shell = zmx_session(RELAY + BASH, extra_env={"PS1": "$ "})

    def script(*arguments, real=pieces.script):
        shell.send("kept=yes\r")
        return real(*arguments)

    monkeypatch.setattr(pieces, "script", script)
    assert shell.run('echo "[$kept]"', 20) == Result("[]\n", 0)
    shell.wait_for("$ kept=yes")


@shells.each("bash")
def test_a_caller_that_dies_during_the_set_up_blocks_nobody(shell, script):
    assert script(DIES_WHILE_TYPING, shell.name, 1).wait() == 0
    assert shell.run("echo next", 30) == Result("next\n", 0)


@shells.each("dash")
def test_keys_that_were_typed_ahead_in_a_plain_shell_are_kept(shell):
    job = shell.start("read x")
    shell.send("\rkept=yes")
    job.wait(10)
    with pytest.raises(InputRefused):
        shell.run("true", 0)
    shell.sendline()
    assert shell.run("echo $kept", 10) == Result("yes\n", 0)


@shells.each("dash")
def test_a_plain_shell_takes_jobs_in_raw_mode(shell):
    shell.run("stty raw", 10)
    assert shell.run("echo ok", 10) == Result("ok\n", 0)


@shells.each(*POSIX)
def test_set_a_exports_the_users_variables_and_none_of_ours(shell):
    shell.run("set -a", 10)
    assert shell.run("mine=1; env | grep -e ^mine -e ^_zs -e ^HISTIGNORE", 10).output == "mine=1\n"
    shell.run("set +a", 10)
    assert shell.run("env | grep ^_zs", 10) == Result("", 1)


def test_an_alias_works_on_the_next_line_of_its_command(zmx_session):
    assert zmx_session(BASH).run("alias hi='echo yo'\nhi", 10) == Result("yo\n", 0)


def test_a_shell_whose_path_has_nothing_can_be_set_up(zmx_session):
    shell = zmx_session([shutil.which("bash"), "--norc"], extra_env={"PATH": "/nowhere"})
    assert shell.run("echo $PATH", 10) == Result("/nowhere\n", 0)


@shells.each("dash", "busybox")
@pytest.mark.parametrize("end", ["", r"\n"])
def test_a_background_jobs_output_behind_the_prompt_is_no_draft(shell, tmp_path, end):
    shell.run(f"(until [ -e go ]; do sleep 0.01; done; printf 'la%s{end}' te) &", 10)
    at_prompt(shell)
    (tmp_path / "go").touch()
    shell.wait_for("late")
    assert shell.run("echo ok", 10) == Result("ok\n", 0)
