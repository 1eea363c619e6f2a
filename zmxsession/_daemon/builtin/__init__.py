"""The built-in daemon: zmx's protocol and rules, for machines without zmx."""
