"""The demo's map, for `kosim demo` and the node graph alike."""

import tempfile
from pathlib import Path

from kosim.maps.build import build_map
from kosim.maps.folder import Map
from kosim.progress import Progress, silent
from kosim.simulation.town import Town

NOTE = (
    "A simulated flight over a procedural town, with a noisy compass, tilt and height. "
    "The map shows the town in another season, under another sun and with some buildings changed."
)
"""For the demo's report."""


def demo_map(folder: Path, seed: int = 0, progress: Progress = silent) -> Map:
    """Build the map of a seed's town in `folder`."""
    return town_map(Town(seed), folder, progress)


def town_map(town: Town, folder: Path, progress: Progress = silent) -> Map:
    """Build a map as a user would, from the town's terrain and its satellite image of another season."""
    with tempfile.TemporaryDirectory() as scratch:
        ortho, dem = write_map_sources(town, Path(scratch), progress)
        return build_map([ortho], folder, dem, progress)


def write_map_sources(town: Town, folder: Path, progress: Progress = silent) -> tuple[Path, Path]:
    """Write the satellite image and the terrain model, and return their paths."""
    task = "Imaging the town"
    progress(task, 0, 1)
    sources = town.write_map_sources(folder)
    progress(task, 1, 1)
    return sources
