"""This machine: the terminal device, processes and private files."""
