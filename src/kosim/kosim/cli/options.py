"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
Config = Annotated[
    Path | None, typer.Option(metavar="YAML", help="Localizer settings; any run's settings.yaml lists them all.")
]
Seed = Annotated[int, typer.Option(min=0, help="Chooses the town and the sensors' noise.")]
