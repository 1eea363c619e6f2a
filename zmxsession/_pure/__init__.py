"""Bytes in, values out. Nothing here has a thread, a file or a socket."""
