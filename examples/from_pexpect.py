"""A pexpect script, moved over by changing its import from `from pexpect import spawn`."""

import sys

from zmxsession import spawn

LOGIN = "import getpass; name = input('Name: '); getpass.getpass(); input(f'Hello, {name}! ')"

child = spawn(sys.executable, ["-c", LOGIN], encoding="utf-8", name="login")
child.expect("Name: ")
child.sendline("Ada")
child.expect("Password: ")
child.sendline("correct horse")
child.expect(r"Hello, (\w+)!")
print("Logged in as", child.match[1])

# What pexpect cannot do: let go, and take the child up again, here or in another process.
child.detach()
child = spawn.connect("login")
child.sendline()
print("It ended with code", child.wait())
child.close()
