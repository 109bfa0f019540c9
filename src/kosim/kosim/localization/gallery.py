"""One level of a map, as a search sees it.

There is a patch at every descriptor cell. A patch's descriptor is the grid of cells around it, each a part, so scoring
them all is one correlation, and overlapping patches share their storage.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.inference.encoder import DESCRIPTOR_STRIDE, FEATURE_STRIDE, Encoder, to_int8
from kosim.localization.templates import halved

_AVERAGED_CELLS = 256  # Each way: enough for a mean, without reading a large map whole.


@dataclass(frozen=True)
class Gallery:
    features: Raster
    descriptors: Raster

    @classmethod
    def of(cls, imagery: Raster, encoder: Encoder) -> "Gallery":
        """Of RGBA imagery that is small enough to be encoded at once."""
        rows, columns = (-(-side // DESCRIPTOR_STRIDE) * DESCRIPTOR_STRIDE for side in imagery.values.shape[:2])
        layers = zip(
            encoder.encode(imagery.window(0, 0, columns, rows)[None]), (FEATURE_STRIDE, DESCRIPTOR_STRIDE), strict=True
        )
        corner_m = imagery.west_m, imagery.north_m
        return cls(*(Raster(to_int8(cells[0]), *corner_m, imagery.resolution_m * stride) for cells, stride in layers))

    @property
    def cell_m(self) -> float:
        return self.descriptors.resolution_m

    @property
    def mapped_km2(self) -> float:
        return self._descriptor_survey[1]

    def descriptor_window(self, column: int, row: int, columns: int, rows: int) -> Array:
        """Relative to the average cell, so that a score of zero is that of average ground; zero off the map."""
        return _centred(self.descriptors.window(column, row, columns, rows), self._descriptor_survey[0])

    def feature_window(self, column: int, row: int, columns: int, rows: int) -> Array:
        """The same of the dense features, in cells of twice their side."""
        cells = self.features.window(2 * column, 2 * row, 2 * columns, 2 * rows)
        return _centred(halved(cells.astype(np.float32)), self._feature_survey[0])

    @cached_property
    def _descriptor_survey(self) -> tuple[Array, float]:
        return _survey(self.descriptors)

    @cached_property
    def _feature_survey(self) -> tuple[Array, float]:
        return _survey(self.features)


Galleries = Mapping[int, Gallery]
"""By level."""


def _centred(cells: Array, average: Array) -> Array:
    mapped = np.einsum("ijk,ijk->ij", cells, cells, dtype=np.float32) > 0
    return (cells - average) * mapped[..., None]


def _survey(raster: Raster) -> tuple[Array, float]:
    """The average cell, and the area in km² that has any."""
    step = 1 + max(raster.values.shape[:2]) // _AVERAGED_CELLS
    cells = raster.values[::step, ::step]
    mapped = int(np.any(cells, axis=-1).sum())
    average = cells.sum(axis=(0, 1), dtype=np.float32) / np.float32(mapped or 1)
    return average, mapped * (step * raster.resolution_m) ** 2 / 1e6
