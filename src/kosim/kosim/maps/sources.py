"""Georeferenced rasters from outside, resampled onto a local grid."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT
from scipy.ndimage import distance_transform_edt

from kosim.arrays import Array
from kosim.errors import MapError
from kosim.geometry.geodesy import LocalGrid
from kosim.geometry.raster import Raster

Bounds = tuple[float, float, float, float]
"""West, south, east and north on a local grid, in metres."""

TERRAIN_RESOLUTION_M = 4.0
"""Terrain is sampled once per part of a mosaic, and a part is at least 16 m wide."""

_WARP_TOLERANCE_PX = 0.02  # GDAL's default of 0.125 px would move a 2 m/px source by a quarter of a metre.
_GROUND_RANGE_M = (-500.0, 9000.0)  # Anything else is a no-data value that the file does not declare.
_METRES_PER_UNIT = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 1200 / 3937, "ftus": 1200 / 3937}


class Source:
    """A georeferenced raster file, read in blocks."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as file:
            if file.crs is None or file.transform.is_identity:
                raise MapError(
                    f"{path} has no georeference; give it one, for example with gdal_translate -a_srs -a_ullr"
                )
            columns, rows = np.meshgrid(np.linspace(0, file.width, 9), np.linspace(0, file.height, 9))
            try:
                to_geo = pyproj.Transformer.from_crs(file.crs.to_wkt(), "EPSG:4326", always_xy=True)
            except pyproj.exceptions.ProjError as error:
                raise MapError(f"{path}: its coordinate system is not tied to the Earth") from error
            x, y = np.tensordot(np.reshape(file.transform, (3, 3))[:2], [columns, rows, np.ones_like(rows)], 1)
            self._lon_deg, self._lat_deg = to_geo.transform(x, y)
            self.is_web_mercator = file.crs.to_dict().get("proj") in ("merc", "webmerc")
            self._pixels = file.width * file.height
        if not (np.abs(self._lat_deg) <= 90).all():
            raise MapError(f"{path} lies off the Earth; check its coordinate system and the order of its axes")

    @property
    def grid(self) -> LocalGrid:
        """The grid whose origin is the middle of this file."""
        return LocalGrid(round(float(self._lat_deg[4, 4]), 7), round(float(self._lon_deg[4, 4] + 180) % 360 - 180, 7))

    @property
    def resolution_m(self) -> float:
        points = self.grid.to_grid(self._lat_deg, self._lon_deg)
        sides = np.stack([points[4, -1] - points[4, 0], points[-1, 4] - points[0, 4]])
        return math.sqrt(abs(np.linalg.det(sides)) / self._pixels)

    def bounds_m(self, grid: LocalGrid) -> Bounds:
        points = grid.to_grid(self._lat_deg, self._lon_deg).reshape(-1, 2)
        (west, south), (east, north) = points.min(axis=0), points.max(axis=0)
        return float(west), float(south), float(east), float(north)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                with rasterio.open(self.path) as file:
                    yield file
        except RasterioError as error:
            raise MapError(f"{self.path} cannot be read as a raster: {error.__cause__ or error}") from error

    @staticmethod
    def _warp(file: Any, grid: LocalGrid, target: Raster, resampling: Resampling, **options: Any) -> WarpedVRT:
        rows, columns = target.values.shape[:2]
        place = {"crs": grid.crs, "transform": _transform(target), "width": columns, "height": rows}
        if file.crs.is_geographic and max(abs(file.bounds.left), abs(file.bounds.right)) > 180:
            # GDAL would look for longitude 181 at -179, and find nothing there.
            place["src_crs"] = f"{file.crs.to_proj4()} +lon_wrap={file.bounds.left}"
        return WarpedVRT(file, resampling=resampling, tolerance=_WARP_TOLERANCE_PX, **place, **options)


class Ortho(Source):
    """Overhead imagery: RGB, grey or palette, of any bit depth."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as file:
            kinds, colours = file.colorinterp, (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
            if set(colours) <= set(kinds):
                self._bands = [kinds.index(colour) + 1 for colour in colours]
            else:
                self._bands = [1, 2, 3] if file.count >= 3 else [1, 1, 1]
            self._palette, self._range = None, None
            if kinds[0] == ColorInterp.palette:
                self._palette = np.array([colour[:3] for colour in file.colormap(1).values()], np.uint8)
            elif file.dtypes[0] != "uint8":
                sample = np.ma.masked_invalid(file.read(self._bands, out_shape=(3, 512, 512), masked=True)).compressed()
                self._range = np.percentile(sample, [0.1, 99.9]) if sample.size else (0, 1)

    def paint(self, grid: LocalGrid, target: Raster) -> None:
        """Draw this file onto an RGBA raster, wherever the file has data."""
        resampling = Resampling.cubic if self._palette is None else Resampling.nearest
        with self._open() as file:
            add_alpha = ColorInterp.alpha not in file.colorinterp
            with self._warp(file, grid, target, resampling, add_alpha=add_alpha) as warped:
                image = np.moveaxis(warped.read(self._bands), 0, -1)
                covered = warped.read(warped.colorinterp.index(ColorInterp.alpha) + 1) > 0
        if self._palette is not None:
            image = self._palette[image[..., 0]]
        elif self._range is not None:
            covered &= np.isfinite(image).all(axis=-1)
            image = np.interp(np.nan_to_num(image), self._range, (0, 255)).astype(np.uint8)
        np.copyto(target.values[..., :3], image, where=covered[..., None])
        target.values[..., 3][covered] = 255


class Dem(Source):
    """A terrain model: one band of elevations."""

    def elevations_m(self, grid: LocalGrid, target: Raster) -> Array:
        """Metres at the pixels of `target`; NaN where the file has none."""
        with self._open() as file:
            if file.count > 2:
                raise MapError(f"{self.path} has {file.count} bands, so it is a picture; a terrain model has one")
            if not file.units[0] and file.crs.is_projected and file.crs.linear_units_factor[1] != 1:
                raise MapError(
                    f"{self.path} is laid out in {file.crs.linear_units} and does not give its elevations' unit; "
                    "state it with gdal_edit -units ft, or -units m"
                )
            unit_m = _METRES_PER_UNIT.get((file.units[0] or "").lower(), 1.0)
            with self._warp(file, grid, target, Resampling.bilinear, dtype="float32", nodata=np.nan) as warped:
                metres = (warped.read(1) * file.scales[0] + file.offsets[0]) * unit_m
        return np.where((metres > _GROUND_RANGE_M[0]) & (metres < _GROUND_RANGE_M[1]), metres, np.nan)


def blank(bounds_m: Bounds, resolution_m: float, bands: tuple[int, ...] = (4,)) -> Raster:
    """A raster of zeros that covers the bounds."""
    west, south, east, north = bounds_m
    shape = (math.ceil((north - south) / resolution_m - 1e-6), math.ceil((east - west) / resolution_m - 1e-6))
    return Raster(np.zeros(shape + bands, np.uint8), west, north, resolution_m)


def read_ortho(
    path: Path, grid: LocalGrid | None = None, resolution_m: float | None = None
) -> tuple[LocalGrid, Raster]:
    """A whole file as RGBA, with alpha 0 for no data. By default on its own grid, at its own resolution."""
    ortho = Ortho(path)
    grid = grid or ortho.grid
    raster = blank(ortho.bounds_m(grid), resolution_m or ortho.resolution_m)
    ortho.paint(grid, raster)
    return grid, raster


def read_terrain(path: Path, grid: LocalGrid, bounds_m: Bounds, fill: bool = True) -> Raster:
    """Elevations over the bounds. Where the file has none: the nearest that it has, or NaN without `fill`."""
    target = blank(bounds_m, TERRAIN_RESOLUTION_M, ())
    metres = Dem(path).elevations_m(grid, target).astype(np.float32)
    holes = np.isnan(metres)
    if holes.all():
        raise MapError(f"{path} has no elevations under the imagery; check that both show the same place")
    if fill and holes.any():
        metres = metres[tuple(distance_transform_edt(holes, return_distances=False, return_indices=True))]
    return Raster(metres, target.west_m, target.north_m, target.resolution_m)


def create_geotiff(path: Path, grid: LocalGrid, like: Raster) -> Any:
    """Open a lossless GeoTIFF for writing, with the place, size and type of `like`."""
    rows, columns, bands = np.atleast_3d(like.values).shape
    kind = {"nodata": np.nan} if bands == 1 else {"photometric": "RGB", "predictor": 2}
    alpha = {"alpha": "YES"} if bands == 4 else {}
    place = {"width": columns, "height": rows, "count": bands, "crs": grid.crs, "transform": _transform(like)}
    storage = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "IF_SAFER"}
    return rasterio.open(path, "w", driver="GTiff", dtype=like.values.dtype, **place, **storage, **kind, **alpha)


def write_geotiff(path: Path, grid: LocalGrid, raster: Raster) -> None:
    """Write RGB or RGBA bytes, or one band of floats."""
    with create_geotiff(path, grid, raster) as file:
        file.write(np.moveaxis(np.atleast_3d(raster.values), -1, 0))


def _transform(raster: Raster) -> Any:
    return Affine(raster.resolution_m, 0, raster.west_m, 0, -raster.resolution_m, raster.north_m)
