"""What ssh starts on the far host."""

import sys

from . import far, terminal

if __name__ == "__main__":
    (far.serve if sys.argv[1] == "serve" else terminal.serve)(*sys.argv[2:])
