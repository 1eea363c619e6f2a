"""The only code that touches sockets, terminal devices, files and processes."""
