"""The OSC sequences that we print ourselves. Terminals ignore the code, so a person sees none."""

CODE = 7770


def exit_marker(root: int) -> bytes:
    """What the launcher prints behind the program's last output, once the status is on record."""
    return f"\x1b]{CODE};EXIT{root}\x07".encode()
