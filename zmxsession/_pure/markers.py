"""The OSC sequences that we print ourselves. Terminals ignore the code, so a person sees none."""

CODE = 7770


def marker(body: str) -> bytes:
    return f"\x1b]{CODE};{body}\x07".encode()


def exit_marker(root: int) -> bytes:
    """What the launcher prints behind the program's last output, once the status is on record."""
    return marker(f"EXIT{root}")
