"""Finding, dialling, creating and killing daemons."""
