"""A north-up array that knows where it lies on a local grid."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from kosim.arrays import Array


@dataclass(frozen=True)
class Raster:
    """Rows run south and columns east. `west_m` and `north_m` are the outer corner of the first pixel."""

    values: Array
    west_m: float
    north_m: float
    resolution_m: float

    @property
    def bounds_m(self) -> tuple[float, float, float, float]:
        """West, south, east, north."""
        rows, columns = self.values.shape[:2]
        return (
            self.west_m,
            self.north_m - rows * self.resolution_m,
            self.west_m + columns * self.resolution_m,
            self.north_m,
        )

    def to_pixel(self, position_m: Array) -> Array:
        """(column, row) of (east, north), along the last axis. Pixel centres are whole numbers."""
        return (position_m - np.array([self.west_m, self.north_m])) / (self.resolution_m, -self.resolution_m) - 0.5

    def to_position(self, pixel: Array) -> Array:
        """(east, north) of (column, row)."""
        return (pixel + 0.5) * (self.resolution_m, -self.resolution_m) + (self.west_m, self.north_m)

    def sample(self, position_m: Array) -> Array:
        """A one-band raster's bilinear value at each (east, north); beyond its edge, the edge's value."""
        pixel = self.to_pixel(position_m).reshape(-1, 2)
        return map_coordinates(self.values, pixel.T[::-1], order=1, mode="nearest").reshape(position_m.shape[:-1])

    def window(self, column: int, row: int, columns: int, rows: int) -> Array:
        """A copy of a block of pixels, zero where it leaves the raster."""
        block = np.zeros((rows, columns, *self.values.shape[2:]), self.values.dtype)
        top, left = max(row, 0), max(column, 0)
        inside = self.values[top : max(row + rows, 0), left : max(column + columns, 0)]
        block[top - row : top - row + inside.shape[0], left - column : left - column + inside.shape[1]] = inside
        return block
