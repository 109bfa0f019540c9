"""The demo's map, for `kosim demo` and the node graph alike."""

import math
import tempfile
from pathlib import Path

from kosim.errors import MapError
from kosim.maps.build import build_map
from kosim.maps.folder import MANIFEST, Map
from kosim.progress import Progress, silent
from kosim.simulation.town import Town

NOTE = (
    "A simulated flight over a procedural town, with a noisy compass, tilt and height. "
    "The map shows the town in another season, under another sun and with some buildings changed."
)
"""For the demo's report."""

_SAME_ORIGIN_M = 2.0  # A map's origin is the middle of its imagery, whose edges are rounded to a pixel and a metre.


def town_map(town: Town, folder: Path, progress: Progress = silent) -> Map:
    """Build a map as a user would, from the town's terrain and its satellite image of another season.

    It replaces a town's map, but no other: the user named an output folder, and may keep a map of their own in it.
    """
    if (folder / MANIFEST).exists():
        old = Map.open(folder).grid
        if math.hypot(*town.grid.to_grid(old.lat_deg, old.lon_deg)) > _SAME_ORIGIN_M:
            raise MapError(f"{folder} is a map of another place, so it is left alone; choose another output")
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
