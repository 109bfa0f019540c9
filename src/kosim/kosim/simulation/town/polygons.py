"""Convex, anticlockwise polygons, and the rectangles that fit in them."""

from typing import NamedTuple

import numpy as np

from kosim.arrays import Array

Polygon = list[complex]


def to_xy(points: object) -> Array:
    """Complex points as (east, north) along a new last axis."""
    return np.ascontiguousarray(points, complex)[..., None].view(float)


def edges(polygon: Polygon) -> list[tuple[complex, complex]]:
    return list(zip(polygon, polygon[1:] + polygon[:1], strict=True))


def clip(polygon: Polygon, point: complex, normal: complex) -> Polygon:
    """The part on the side of a line through `point` that `normal` points to."""
    kept, turn = [], normal.conjugate()
    for start, end in edges(polygon):
        before, after = ((start - point) * turn).real, ((end - point) * turn).real
        if before >= 0:
            kept.append(start)
        if before * after < 0:
            kept.append(start + (end - start) * before / (before - after))
    return kept


def inset(polygon: Polygon, by_m: float) -> Polygon:
    for start, end in edges(polygon):
        if start != end:
            inward = 1j * (end - start) / abs(end - start)
            polygon = clip(polygon, start + inward * by_m, inward)
    return polygon


class Box(NamedTuple):
    centre: complex
    axis: complex
    """The unit direction of its length."""
    length_m: float
    width_m: float

    def at(self, along: float, across: float) -> complex:
        """A point given in shares of the length and width from the centre."""
        return self.centre + self.axis * complex(along * self.length_m, across * self.width_m)

    def part(self, along: float, across: float, length_m: float, width_m: float) -> "Box":
        return Box(self.at(along, across), self.axis, length_m, width_m)

    def grown(self, by_m: float) -> "Box":
        return Box(self.centre, self.axis, self.length_m + 2 * by_m, self.width_m + 2 * by_m)

    def turned(self) -> "Box":
        """The same rectangle, with length and width exchanged."""
        return Box(self.centre, self.axis * 1j, self.width_m, self.length_m)

    @property
    def corners(self) -> Polygon:
        centre, along, across = self.centre, self.axis * self.length_m / 2, self.axis * self.width_m * 0.5j
        return [centre - along - across, centre + along - across, centre + along + across, centre - along + across]


def bounding_box(polygon: Polygon, axis: complex | None = None) -> Box:
    """The rectangle around a polygon, longer side first. It is square to `axis`, or else to the longest edge."""
    axis = axis or max((end - start for start, end in edges(polygon)), key=abs)
    axis /= abs(axis)
    local = [point / axis for point in polygon]
    along, across = sorted(point.real for point in local), sorted(point.imag for point in local)
    centre = complex(along[0] + along[-1], across[0] + across[-1]) / 2 * axis
    box = Box(centre, axis, along[-1] - along[0], across[-1] - across[0])
    return box if box.length_m >= box.width_m else box.turned()


def inner_box(polygon: Polygon, axis: complex) -> Box:
    """The bounding box, moved to the polygon's middle and shrunk until it lies inside."""
    box = bounding_box(polygon, axis)._replace(centre=sum(polygon) / len(polygon))
    scale = 1.0
    for start, end in edges(polygon):
        if abs(end - start) > 1e-6:
            edge = (end - start) / abs(end - start)
            slant = box.axis / edge
            reach = (abs(slant.imag) * box.length_m + abs(slant.real) * box.width_m) / 2
            scale = min(scale, ((box.centre - start) / edge).imag / max(reach, 1e-6))
    return box.part(0, 0, box.length_m * scale, box.width_m * scale)
