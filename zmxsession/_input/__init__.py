"""What the program is sent: the locked sender, pacing, keys and the mouse."""
