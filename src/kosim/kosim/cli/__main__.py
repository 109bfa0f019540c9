"""`python -m kosim.cli`: the `kosim` command, where its script is not on the path."""

from kosim.cli.main import main

main()
