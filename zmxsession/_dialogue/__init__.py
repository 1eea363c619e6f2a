"""Calls that type a line and follow what comes of it."""
