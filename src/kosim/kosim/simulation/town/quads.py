"""Flat-coloured convex quadrilaterals: everything in the town but its trees is made of them."""

from collections.abc import Sequence

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.simulation.town.polygons import Box, Polygon, to_xy

Colour = tuple[float, float, float]

SUBPIXEL_BITS = 4
# OpenCV draws nothing thinner than a pixel, so a much thinner shape is better left out.
THINNEST_PX = 0.3
_SPILL_PX = 0.5


def shaded(colour: Colour, factor: float) -> Colour:
    return colour[0] * factor, colour[1] * factor, colour[2] * factor


def to_fixed(pixels: Array) -> Array:
    """Pixel coordinates as OpenCV's drawing functions take them."""
    return np.rint(np.clip(pixels, -30_000, 30_000) * (1 << SUBPIXEL_BITS)).astype(np.int32)


def fill(image: Array, pixels: Array, colours: Array) -> None:
    """Draw N x 4 x 2 corners in order."""
    for corners, colour in zip(to_fixed(pixels), colours.tolist(), strict=True):
        cv2.fillConvexPoly(image, corners, colour, cv2.LINE_AA, SUBPIXEL_BITS)


def trimmed(pixels: Array) -> Array:
    """N x 4 x 2 corners, moved inwards by about as much as OpenCV's smooth edges spill outwards."""
    sides = np.roll(pixels, -1, axis=1) - pixels
    steps = sides * (_SPILL_PX / np.maximum(np.linalg.norm(sides, axis=2, keepdims=True), 2 * _SPILL_PX))
    return pixels + steps - np.roll(steps, 1, axis=1)


def thickness_m(corners: Array) -> Array:
    """The shorter dimension of each of N x 4 x D quadrilaterals."""
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    return np.minimum(sides[:, 0] + sides[:, 2], sides[:, 1] + sides[:, 3]) / 2


class GroundSketch:
    """Collects what lies flat on the ground. Later shapes cover earlier ones."""

    def __init__(self) -> None:
        self.corners: list[complex] = []
        self.colours: list[float] = []

    def area(self, polygon: Polygon, colour: Colour, roughness: float) -> None:
        """`roughness` runs from 0, for paint, to 1, for scrub."""
        for first in range(1, len(polygon) - 1, 2):
            self.corners += polygon[0], polygon[first], polygon[first + 1], polygon[min(first + 2, len(polygon) - 1)]
            self.colours += *colour, 255 * roughness

    def box(self, box: Box, colour: Colour, roughness: float = 0.1) -> None:
        self.area(box.corners, colour, roughness)

    def line(self, start: complex, end: complex, width_m: float, colour: Colour, roughness: float = 0.3) -> None:
        side = 0.5j * width_m * (end - start) / (abs(end - start) or 1.0)
        self.area([start - side, end - side, end + side, start + side], colour, roughness)

    def ribbon(self, left: Sequence[complex], right: Sequence[complex], colour: Colour, roughness: float) -> None:
        for index in range(len(left) - 1):
            self.area([right[index], right[index + 1], left[index + 1], left[index]], colour, roughness)


class FlatQuads:
    """N x 4 x (east, north) corners with a colour each, to be drawn window by window."""

    def __init__(self, corners_m: Array, colours: Array) -> None:
        self._corners_m, self._colours = corners_m, np.clip(colours, 0, 255)
        self._thickness_m = thickness_m(corners_m)
        self._west, self._south = np.ascontiguousarray(corners_m.min(axis=1).T, np.float32)
        self._east, self._north = np.ascontiguousarray(corners_m.max(axis=1).T, np.float32)

    @classmethod
    def of(cls, sketch: GroundSketch) -> "FlatQuads":
        return cls(to_xy(sketch.corners).reshape(-1, 4, 2), np.reshape(sketch.colours, (-1, 4)))

    def draw(self, canvas: Raster) -> None:
        west, south, east, north = canvas.bounds_m
        seen = np.flatnonzero((self._east > west) & (self._west < east) & (self._north > south) & (self._south < north))
        seen = seen[self._thickness_m[seen] > THINNEST_PX * canvas.resolution_m]
        fill(canvas.values, canvas.to_pixel(self._corners_m[seen]), self._colours[seen])
