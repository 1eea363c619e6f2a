import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zmxsession import botmux
from zmxsession.botmux import ConfigError, Refused, _dotenv


@pytest.fixture
def bot(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def load(entry=None, dotenv=None, text=None):
        text = text or json.dumps([{"cliId": "codex", **(entry or {})}]).encode()
        (tmp_path / "bots.json").write_bytes(text)
        if dotenv is not None:
            (tmp_path / ".env").write_bytes(dotenv)
        return botmux.load_bots(tmp_path)[0]

    return load


def test_a_change_of_directory_hides_no_sandbox(bot, monkeypatch):
    bot({"backendType": "zmx"}, dotenv=b"BOTMUX_SANDBOX=1")
    (loaded,) = botmux.load_bots("..")
    monkeypatch.chdir("/")
    with pytest.raises(Refused, match="sandbox"):
        botmux.check(loaded)


def test_the_bot_beats_the_environment_which_beats_the_file_which_beats_tmux(bot, monkeypatch):
    assert botmux.backend_for(bot()) == "tmux"
    assert botmux.backend_for(bot(dotenv=b"BACKEND_TYPE=zmx")) == "zmx"
    monkeypatch.setenv("BACKEND_TYPE", "pty")
    assert botmux.backend_for(bot()) == "pty"
    assert botmux.backend_for(bot({"backendType": "zmx"})) == "zmx"


@pytest.mark.parametrize(
    "dotenv",
    [
        b"\xef\xbb\xbfBACKEND_TYPE=zmx\r\n",
        b"# note\r\n\r\nexport BACKEND_TYPE='zmx'\r\n",
        b'BACKEND_TYPE = "ZMX"  # why\n',
        b"backend_type=Zmx",
        b"BACKEND_TYPE=tmux\nBACKEND_TYPE=zmx\n",
    ],
)
def test_dotenv_as_people_type_it(bot, dotenv):
    assert botmux.backend_for(bot(dotenv=dotenv)) == "zmx"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bots_json_as_people_save_it(bot, encoding):
    text = (
        '[\r\n{"CliId": "Codex", "name": "好", "backendtype": " ZMX", "x": 1, "env": {"N": 1}}]\r\n'
    )
    loaded = bot(text=text.encode(encoding))
    assert (loaded.cli_id, loaded.name, loaded.env, botmux.backend_for(loaded)) == (
        "codex",
        "好",
        {"N": "1"},
        "zmx",
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'[\n{"cliId": "a",}]', "line 2"),
        (b'{"cliId": "a"}', "list of bots"),
        (b'[{}, {"workingDirs": "/a"}]', "bot 2: workingDirs must be a list"),
        (b'[{"cliId": 1}]', "must be a string"),
        (b'[{"cliId": "a", "sandbox": true, "Sandbox": false}]', "more than once"),
        (b'[{"cliId": "caf\xe9"}]', "UTF-8"),
    ],
)
def test_a_wrong_bots_json_is_named_with_the_cause(bot, text, cause):
    with pytest.raises(ConfigError, match=f"bots.json.*{cause}"):
        bot(text=text)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ("X=abc#prod", "abc"),
        ("X=#fill in", ""),
        ("export X = a b  # c", "a b"),
        ("X: 1", "1"),
        ("X=`a # b`", "a # b"),
        (r'X="a\tb\n\"c\""', 'a\\tb\n\\"c\\"'),
        (r"X='a\nb'", r"a\nb"),
        ('X="{"a":"b"}"', '{"a":"b"}'),
        ('X="one\r\ntwo"\r\n', "one\ntwo"),
        ("X=1\n\n # X=2\nX=3", "3"),
    ],
)
def test_a_dotenv_value_is_what_node_reads(line, value):
    assert _dotenv.parse(line) == {"X": value}


@given(st.dictionaries(st.from_regex(r"[A-Z_]+", fullmatch=True), st.text('a #=\n"`好')))
def test_any_value_in_single_quotes_is_read_back(values):
    assert _dotenv.parse("".join(f"{name}='{values[name]}'\n" for name in values)) == values


@pytest.mark.parametrize(
    ("dotenv", "cause"),
    [
        (b"A=1\n\nK='s3cret\n", "line 3"),
        (b"BOTMUX_SANDBOX 1", "line 1"),
        ("A=1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_wrong_dotenv_is_named_with_the_cause(bot, dotenv, cause):
    with pytest.raises(ConfigError, match=rf"\.env.*{cause}") as caught:
        botmux.check(bot({"backendType": "zmx"}, dotenv))
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("entry", "dotenv", "reason"),
    [
        ({"backendType": "tmux"}, None, "opt in"),
        ({"sandbox": True}, None, "asks for a sandbox"),
        ({"readIsolation": "TRUE"}, None, "readIsolation"),
        ({"sandbox": False}, b"export botmux_sandbox='1'", "BOTMUX_SANDBOX in .*env"),
        ({"sandbox": "maybe"}, None, "neither true nor false"),
        ({"sandbox": {}}, None, "neither true nor false"),
        ({"cliId": "codex-app"}, None, "hidden events"),
    ],
)
def test_refusals(bot, entry, dotenv, reason):
    with pytest.raises(Refused, match=reason):
        botmux.check(bot({"backendType": "zmx", **entry}, dotenv))


def test_a_sandbox_that_is_off_is_no_obstacle(bot):
    entry = {"backendType": "zmx", "cliId": "dsh", "sandbox": None, "readIsolation": "false"}
    assert botmux.check(bot(entry, b"BOTMUX_SANDBOX=0"), hidden_events=True) is None


@pytest.mark.parametrize(
    ("written", "first"), [("~/a b", "~/a b"), ("~/a, ~/b", "~/a"), (" ,/b,", "/b"), (",", None)]
)
def test_of_several_working_directories_the_first_counts(bot, written, first):
    assert bot({"workingDir": written}).working_dir == first


def test_another_spelling_in_dotenv_cannot_turn_the_sandbox_off(bot):
    with pytest.raises(ConfigError, match=r"\.env: BOTMUX_SANDBOX is set more than once"):
        botmux.check(bot({"backendType": "zmx"}, b"BOTMUX_SANDBOX=1\nbotmux_sandbox=0\n"))


def test_a_bot_made_in_code_names_its_tool_in_any_case():
    assert botmux.Bot("Cursor").cli_id == "cursor"


def test_the_tool_is_claude_code_unless_one_is_named(bot):
    assert bot(text=b"[{}]").cli_id == botmux.Bot().cli_id == "claude-code"


@pytest.mark.parametrize(("folders", "first"), [(["/x,y", "/z"], "/x,y"), ([], "/a")])
def test_the_list_of_working_directories_beats_the_single_one(bot, folders, first):
    assert bot({"workingDirs": folders, "workingDir": "/a"}).working_dir == first


def test_a_bots_env_loses_what_botmux_ignores(bot):
    odd = {"null": None, "list": [1], "map": {}, "1A": "x", "A-B": "x", "A\n": "x", "": "x"}
    reserved = dict.fromkeys(["BOTMUX_X", "LARK_APP_ID", "CLAUDECODE", "BOTS_CONFIG"], "x")
    kept = {"T": True, "N": 1e3, "F": 0.5, "CLAUDE_EFFORT": "high", "GH_TOKEN": ""}
    texts = kept | {"T": "true", "N": "1000", "F": "0.5"}
    assert bot({"env": odd | reserved | kept}).env == texts
    assert botmux.Bot(env=reserved | kept).env == texts
    assert bot({"env": ["K=v"]}).env == {}


@pytest.mark.parametrize("named_in", ["the environment", ".env"])
def test_bots_config_names_the_file_and_never_falls_back(bot, monkeypatch, named_in):
    if named_in == "the environment":
        monkeypatch.setenv("BOTS_CONFIG", "fleet.json")
    dotenv = b"BOTS_CONFIG=fleet.json" if named_in == ".env" else b""
    with pytest.raises(ConfigError, match=f"fleet.json does not exist.*BOTS_CONFIG.*{named_in}"):
        bot(dotenv=dotenv)
    Path("fleet.json").write_text('[{"sandbox": true}]')
    with pytest.raises(Refused, match=r"fleet\.json asks for a sandbox"):
        botmux.check(bot(dotenv=dotenv + b"\nBACKEND_TYPE=zmx"))


def test_the_current_directorys_dotenv_counts_only_if_botmux_has_none(bot):
    Path(".env").write_text("BOTMUX_SANDBOX=1")
    with pytest.raises(Refused, match=r"cwd/\.env asks for a sandbox"):
        botmux.check(bot({"backendType": "zmx"}))
    assert botmux.check(bot({"backendType": "zmx"}, b"")) is None


def test_a_virtualenv_named_dotenv_is_not_read(bot):
    Path(".env").mkdir()
    assert botmux.backend_for(bot()) == "tmux"
