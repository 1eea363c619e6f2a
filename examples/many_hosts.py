"""Run one command on several hosts: python many_hosts.py 'make test' devbox buildbox

Pull the network cable, or kill this script. The commands run on, and the next run of the script
collects them instead of starting them again. Each host needs zmxsession for its `python3`.
"""

import sys

from zmxsession import Session, Zmx, wait_any

command, *hosts = sys.argv[1:]

pending = {}
for host in hosts:
    shell = Session.open("many-hosts", ["bash", "--norc"], zmx=Zmx(host=host))
    job = shell.job()
    if job is None:
        job = shell.start(command)
        print(f"{host}: started")
    pending[job] = host, shell

while pending:
    for job in wait_any(pending):
        host, shell = pending.pop(job)
        result = job.wait()
        print(f"{host}: exit code {result.exit_code}\n{result.output}", end="", flush=True)
        shell.kill()
