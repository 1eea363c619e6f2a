"""Small programs to run in sessions. Each prints `ready` once it is."""

import sys
import textwrap

BASH = ["bash", "--norc", "--noprofile"]
#: Put before a command line, this runs it on another terminal and passes all bytes on, as ssh does.
RELAY = [sys.executable, "-ISc", "import pty, sys; pty.spawn(sys.argv[1:])"]

#: Source that sleeps for ever. One long sleep would put off a signal that comes just before it.
NAPS = "while True: time.sleep(0.02)"

_PRELUDE = """
import hashlib, os, select, signal, sys, termios, time, tty
def say(*words): os.write(1, " ".join(map(str, words)).encode() + b"\\r\\n")
def read(count):
    data = bytearray()
    while len(data) < count: data += os.read(0, min(count - len(data), 65536))
    return bytes(data)
def read_until(end):
    data = bytearray()
    while not data.endswith(end): data += os.read(0, 1)
    return bytes(data)
"""


def python(source, *arguments):
    return [sys.executable, "-ISc", _PRELUDE + textwrap.dedent(source), *map(str, arguments)]


def raw(source, *arguments):
    return python("tty.setraw(0); say('ready')\n" + textwrap.dedent(source), *arguments)


def recorder(path, setup=""):
    """Appends all of its input to a file."""
    return python(
        f"""
        file = open(sys.argv[1], "ab", 0)
        tty.setraw(0); os.write(1, {setup!r}.encode()); say("ready")
        while data := os.read(0, 65536): file.write(data)
        """,
        path,
    )


#: Reports its size whenever that changes, and what it is sent.
SIZES = python("""
    import _thread
    def report(): say("size %dx%d" % termios.tcgetwinsize(0))
    def follow():  # Python puts a handler off if its signal comes just before a read blocks
        while signal.sigwait([signal.SIGWINCH]): report()
    signal.signal(signal.SIGWINCH, print)  # or macOS would discard it
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
    tty.setraw(0); report(); _thread.start_new_thread(follow, ()); say("ready")
    while data := os.read(0, 1024): say("got", data)
""")

#: An agent's prompt: asks for bracketed paste, shows its draft, and takes a CR for text if it
#: comes in the same read as other input. It ignores the first argv[1] presses of Enter.
COMPOSER = python("""
    tty.setraw(0); os.write(1, b"\\x1b[?2004h"); say("ready")
    draft, deaf = b"", int(sys.argv[1])
    while data := os.read(0, 65536):
        shown = b""
        if data == b"\\r" and deaf:
            deaf -= 1
        elif data == b"\\r":
            shown, draft = b"\\r\\nsubmitted %r\\r\\n" % draft, b""
        elif set(data) == {0x15}:
            draft = b""
        else:
            draft += data.replace(b"\\x1b[200~", b"").replace(b"\\x1b[201~", b"")
        os.write(1, shown + b"\\r\\x1b[Kdraft: %d bytes" % len(draft))
        time.sleep(0.05)
""")


#: Prints whatever it is sent, up to each full stop.
PRINTS = raw("while True: os.write(1, read_until(b'.')[:-1])")


def printed(session, text):
    """Has a session of `PRINTS` print the text, and waits until it has."""
    session.send(text + "<done>.")
    session.expect("<done>")
