"""A connected session: its reader, poller and sender, and the dialogues built on them."""
