"""Sessions on another host.

The ordinary library runs there, in a process that ssh starts (`far`). Here, `proxies` pass each
public call on to it (`forwarding`, `call`) over one `link` for each host.

The far process is the owner of nothing. Each request names its objects by a recipe, such as a
session's name and the position that `expect` has reached, so a new far process can go on where
one that was cut off had stopped.
"""
