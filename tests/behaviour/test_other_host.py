"""The one test of another host in the default run. `tox -e remote` has the rest."""

import pytest

from harness import programs, sshd
from zmxsession import Osc, Session, Zmx, wait_any


@pytest.mark.one_dialect
@pytest.mark.skipif(not sshd.AVAILABLE, reason="needs OpenSSH's client and server")
def test_a_handle_its_job_and_its_events_outlast_their_link(zmx, daemon_options, tmp_path):
    with sshd.Sshd(tmp_path, sshd.this_environment()) as server:
        far = Zmx(zmx.socket_dir, **daemon_options, **server.options)
        with Session.create("a", programs.BASH, zmx=far) as shell:
            events = shell.events(Osc)
            job = shell.start(r"printf '\033]9;one\a1 \033]9;two\a2 '; read x; (exit 3)")
            assert (events.get(30), job.expect(" ").before) == (Osc(9, "one"), "1")
            server.cut()
            assert (events.get(30), job.expect(" ").before) == (Osc(9, "two"), "2")
            shell.sendline()
            assert wait_any([shell, job], 30) == [job]
            assert job.wait().exit_code == 3
            assert shell.screen().find("1 2")
        assert server.connections == 2
