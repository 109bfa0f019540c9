"""`python -m kosim`, which is how `torchrun` starts training."""

from kosim.cli.main import main

main()
