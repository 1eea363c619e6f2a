"""What the terminal shows: the emulator, the history poller, cells and pictures."""
