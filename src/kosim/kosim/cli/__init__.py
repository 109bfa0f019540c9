"""The `kosim` command."""
