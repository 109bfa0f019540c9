"""From orthophotos to a map folder."""

import hashlib
import math
import tempfile
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from kosim.errors import MapError
from kosim.geometry.geodesy import LocalGrid
from kosim.geometry.raster import Raster
from kosim.maps.folder import CACHE, IMAGERY, MANIFEST, TERRAIN, Manifest, Map
from kosim.maps.sources import Bounds, Ortho, blank, create_geotiff, read_terrain, write_geotiff
from kosim.progress import Progress, silent

RESOLUTION_M = 1.0
"""The finest level that the localizer matches at."""

MAX_SIDE_M = 50_000.0
"""Ten times the side of KoSim-GL's whole area. A wider spread is nearly always a file from another place."""

SURVEY_ACCURACY_M, BASEMAP_ACCURACY_M = 1.0, 5.0
"""Assumed when none is stated. Surveyed orthophotos of different years agree to about a metre. Web Mercator imagery is
usually cut from a satellite basemap, which is placed without ground control and sits several metres off."""

_BLOCK_PX = 2048


def build_map(
    orthos: Sequence[Path],
    folder: Path,
    dem: Path | None = None,
    progress: Progress = silent,
    accuracy_m: float | None = None,
) -> Map:
    """Resample imagery into `folder`. Where files overlap, the later one wins.

    An existing map is replaced only once the new one is whole; any other folder that holds something is refused.
    """
    _check_replaceable(folder, [*orthos, *filter(None, [dem])])
    sources = [Ortho(path) for path in orthos]
    if accuracy_m is None:
        accuracy_m = BASEMAP_ACCURACY_M if any(source.is_web_mercator for source in sources) else SURVEY_ACCURACY_M
    if not 0 <= accuracy_m < math.inf:
        raise MapError(f"a map's accuracy is a distance in metres, not {accuracy_m}")
    grid, bounds_m = _place(sources)
    terrain = read_terrain(dem, grid, bounds_m, fill=False) if dem else None

    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
        new = Path(scratch) / "new"
        new.mkdir()
        imagery_hash = _write_imagery(new / IMAGERY, sources, grid, bounds_m, progress)
        if terrain:
            write_geotiff(new / TERRAIN, grid, terrain)
        manifest = Manifest(
            origin_lat_deg=grid.lat_deg,
            origin_lon_deg=grid.lon_deg,
            bounds_m=bounds_m,
            resolution_m=RESOLUTION_M,
            accuracy_m=accuracy_m,
            has_terrain=terrain is not None,
            sources=tuple(path.name for path in orthos),
            imagery_hash=imagery_hash,
        )
        (new / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        old = Path(scratch) / "old"
        try:
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
    return Map.open(folder)


def _check_replaceable(folder: Path, inputs: Sequence[Path]) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / MANIFEST).is_file():
        raise MapError(f"{folder} exists and is not a map, so it is left alone; choose another output")
    Map.open(folder)
    extras = sorted({path.name for path in folder.iterdir()} - {MANIFEST, IMAGERY, TERRAIN, CACHE})
    extras += [path.name for path in inputs if folder.resolve() in path.resolve().parents]
    if extras:
        raise MapError(f"replacing the map {folder} would delete {extras[0]}; move it, or choose another output")


def _place(sources: Sequence[Ortho]) -> tuple[LocalGrid, Bounds]:
    """A grid centred on all the sources, and their joint bounds on it in whole metres."""

    def joint_bounds(grid: LocalGrid) -> Bounds:
        each = np.array([source.bounds_m(grid) for source in sources])
        (west, south), (east, north) = each[:, :2].min(axis=0), each[:, 2:].max(axis=0)
        if not max(east - west, north - south) <= MAX_SIDE_M:
            raise MapError(
                f"the imagery spans {(east - west) / 1000:.0f} x {(north - south) / 1000:.0f} km and a map is at most "
                f"{MAX_SIDE_M / 1000:.0f} km each way; crop it, or leave out files from another place"
            )
        return math.floor(west), math.floor(south), math.ceil(east), math.ceil(north)

    lat_deg, lon_deg = sources[0].grid.to_geo(np.reshape(joint_bounds(sources[0].grid), (2, 2)).mean(axis=0))
    grid = LocalGrid(round(lat_deg, 7), round(lon_deg, 7))
    return grid, joint_bounds(grid)


def _write_imagery(path: Path, sources: Sequence[Ortho], grid: LocalGrid, bounds_m: Bounds, progress: Progress) -> str:
    """Write block by block, and return a hash of the pixels."""
    west, south, east, north = bounds_m
    rows, columns = round((north - south) / RESOLUTION_M), round((east - west) / RESOLUTION_M)
    whole = Raster(np.broadcast_to(np.uint8(0), (rows, columns, 4)), west, north, RESOLUTION_M)
    corners = list(product(range(0, rows, _BLOCK_PX), range(0, columns, _BLOCK_PX)))
    extents = [source.bounds_m(grid) for source in sources]
    digest, covered = hashlib.sha256(repr(bounds_m).encode()), False
    with create_geotiff(path, grid, whole) as file:
        for done, (row, column) in enumerate(corners):
            progress("Resampling imagery", done, len(corners))
            left, top, side_m = west + column * RESOLUTION_M, north - row * RESOLUTION_M, _BLOCK_PX * RESOLUTION_M
            right, bottom = min(left + side_m, east), max(top - side_m, south)
            block = blank((left, bottom, right, top), RESOLUTION_M)
            for source, extent in zip(sources, extents, strict=True):
                if extent[0] < right and extent[1] < top and extent[2] > left and extent[3] > bottom:
                    source.paint(grid, block)
            file.write(np.moveaxis(block.values, -1, 0), window=Window(column, row, *block.values.shape[1::-1]))
            digest.update(block.values.data)
            covered |= bool(block.values[..., 3].any())
    progress("Resampling imagery", len(corners), len(corners))
    if not covered:
        raise MapError(f"every pixel of {sources[0].path} is marked as no data")
    return digest.hexdigest()[:16]
