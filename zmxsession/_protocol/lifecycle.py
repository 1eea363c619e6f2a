"""What passes through the terminal when a session starts and when it ends."""

#: The OSC code of all that we print, a shell's marks too. Terminals ignore it, so nobody sees them.
CODE = 7770
#: The last line that a creator types. The program gets what follows it.
GO = b"zmxsession\n"
#: What the held-back program prints, so that its creator sees that output arrives.
HELD = f"\x1b]{CODE};HELD\x07".encode()


def exit_marker(root: int) -> bytes:
    """What the launcher prints behind the program's last output, once the status is on record."""
    return f"\x1b]{CODE};EXIT{root}\x07".encode()
