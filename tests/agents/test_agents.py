"""Real agents from npm, against a mock model. `tox -e agents` installs them and runs this."""

import pytest

from harness import eventually
from harness.agents import AGENTS, prepare
from harness.model import REPLY, Model
from zmxsession import InputRefused
from zmxsession.botmux import Bot, Worker

pytestmark = pytest.mark.one_dialect

PATIENCE = 40  # an agent can take many seconds to start


@pytest.fixture(params=AGENTS)
def name(request):
    return request.param


@pytest.fixture
def model():
    with Model() as model:
        yield model


@pytest.fixture
def launch(name, model, tmp_path):
    return prepare(name, tmp_path / "home", model.url)


@pytest.fixture
def agent(zmx_session, launch):
    return zmx_session(**launch)


@pytest.fixture
def received(name, model):
    """Waits until the model has been sent exactly this text."""

    def received(text):
        if name == "claude-code":
            text = text.replace("\t", "    ")  # its input box holds no tabs
        eventually(lambda: text in model.prompts(), PATIENCE)

    return received


@pytest.mark.parametrize("method", ["paste", "type"])
def test_a_prompt_arrives_straight_after_create(agent, received, method):
    agent.submit("first prompt 你好", method=method, timeout=PATIENCE)
    received("first prompt 你好")


def test_a_prompt_arrives_on_the_evidence_that_macos_has(portable, agent, received):
    agent.submit("first prompt", timeout=PATIENCE)
    received("first prompt")


def test_a_worker_delivers_several_lines_with_a_tab(zmx, name, launch, received):
    argv = [
        "env",
        "-i",
        *(f"{key}={value}" for key, value in launch["env"].items()),
        "TERM=xterm-256color",
    ]
    with Worker.start("c0ffee00", argv + launch["argv"], cwd=launch["cwd"], bot=_bot(name)) as bot:
        for text in ("all:\n\tgcc a.c", "one\ntwo"):
            bot.submit(text, timeout=PATIENCE)
            received(text)
            bot.session.wait_idle(1)


def _bot(name):
    return Bot(cli_id=name, backend_type="zmx")


def test_a_prompt_arrives_after_its_caller_was_killed(agent, script, connect, received):
    source = "Session.connect(sys.argv[1]).submit(sys.argv[2], pause=100, timeout=200)"
    first = script(source, agent.name, "never\n" + "long words " * 13 + "finished")
    agent.wait_for(["finished", "Pasted"], PATIENCE)
    first.kill()
    connect(agent.name).submit("after the restart")
    received("after the restart")


def test_a_persons_draft_is_neither_sent_nor_lost(agent, person, received):
    agent.submit("first prompt", timeout=PATIENCE)
    agent.wait_for(REPLY, PATIENCE)
    somebody = person(agent.name, sees="mock")
    somebody.types("please rename the")
    agent.wait_for("please rename the")
    with pytest.raises(InputRefused, match="draft"):
        agent.submit("build finished", timeout=2)
    somebody.types(" file")
    agent.wait_for("please rename the file")
    agent.wait_idle(0.5)
    somebody.types("\r")
    received("please rename the file")
    agent.submit("build finished")
    received("build finished")


@pytest.mark.parametrize("text", ["one row", "two\nrows", "many\n" * 250 + "rows"], ids=len)
def test_a_prompt_gives_way_to_a_person(agent, person, model, received, meanwhile, text):
    agent.submit("first prompt", timeout=PATIENCE)
    agent.wait_for(REPLY, PATIENCE)
    somebody = person(agent.name, sees="mock")
    agent.wait_idle(1)
    submitted = meanwhile(agent.submit, text, pause=3, timeout=2 * PATIENCE)
    agent.wait_for(shown := ["row", "Pasted"])
    agent.wait_idle(0.3)
    somebody.types("z")
    agent.wait_for(shown, gone=True)
    agent.wait_idle(0.3)
    somebody.types("ebra")
    agent.wait_for("zebra")
    agent.wait_idle(0.5)
    somebody.types("\r")
    received("zebra")
    submitted.result()
    eventually(lambda: any(text in prompt for prompt in model.prompts()), PATIENCE)
