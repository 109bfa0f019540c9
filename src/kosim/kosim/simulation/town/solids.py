"""Buildings as lit faces in three dimensions, drawn back to front."""

import numpy as np

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.simulation.surface import Surface
from kosim.simulation.town.epochs import SHADOW_RGB, Epoch
from kosim.simulation.town.polygons import Box, Polygon, to_xy
from kosim.simulation.town.quads import THINNEST_PX, Colour, FlatQuads, fill, thickness_m, trimmed
from kosim.simulation.town.trees import CANOPY_M
from kosim.simulation.viewpoint import Viewpoint

# Buildings up to this height are drawn beneath the trees' crowns, and taller ones over them.
_LOW_M = CANOPY_M + 3.0
_NEAREST_M = 0.5


class SolidSketch:
    """Collects buildings. Faces are anticlockwise from outside, and a building's later faces cover earlier ones."""

    def __init__(self) -> None:
        self.footprints: list[Box] = []
        self.heights_m: list[float] = []
        self.owners: list[int] = []
        self.corners: list[complex] = []
        self.levels_m: list[float] = []
        self.colours: list[float] = []

    def begin(self, footprint: Box, height_m: float) -> None:
        self.footprints.append(footprint)
        self.heights_m.append(height_m)

    def face(self, corners: Polygon, levels_m: tuple[float, float, float, float], colour: Colour) -> None:
        self.owners.append(len(self.footprints) - 1)
        self.corners += corners
        self.levels_m += levels_m
        self.colours += colour

    def level(self, box: Box, level_m: float, colour: Colour) -> None:
        self.face(box.corners, (level_m, level_m, level_m, level_m), colour)

    def wall(self, start: complex, end: complex, bottom_m: float, top_m: float, colour: Colour) -> None:
        self.face([start, end, end, start], (bottom_m, bottom_m, top_m, top_m), colour)


class Solids:
    """All the buildings of one epoch."""

    def __init__(self, sketch: SolidSketch, surface: Surface, epoch: Epoch) -> None:
        self._surface = surface
        self._centres, self._axes = (np.array([box[field] for box in sketch.footprints], complex) for field in (0, 1))
        self._halves_m = np.array([box[2:] for box in sketch.footprints]).reshape(-1, 2) / 2
        self._heights_m = np.array(sketch.heights_m)
        self._bases_m = surface.ground_m(to_xy(self._centres))
        self._tall = self._heights_m > _LOW_M
        # The plan runs a little past the town's edge, where a camera would see buildings with no ground under them.
        self._inside = (np.abs(to_xy(self._centres)) < surface.terrain.bounds_m[2]).all(axis=1)
        self._owners = np.array(sketch.owners, int)
        self._first = np.searchsorted(self._owners, np.arange(len(self._centres) + 1))
        # Heights are above each building's own base.
        self._corners_m = np.dstack([to_xy(sketch.corners).reshape(-1, 4, 2), np.reshape(sketch.levels_m, (-1, 4))])
        normals = np.cross(self._corners_m[:, 2] - self._corners_m[:, 0], self._corners_m[:, 3] - self._corners_m[:, 1])
        self._normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
        self._thickness_m = thickness_m(self._corners_m)

        footprints = np.array([box.corners for box in sketch.footprints], complex).reshape(-1, 4)
        self.shadows = _shadows(footprints, self._heights_m, epoch)
        self.high_shadows = _shadows(footprints[self._tall], self._heights_m[self._tall] - CANOPY_M, epoch)
        """The shadows that fall on the level of the trees' crowns and the houses' roofs."""
        self.low_roofs = FlatQuads(to_xy(footprints[~self._tall]), np.full((int(np.sum(~self._tall)), 1), 255))

        sunlight = np.clip(self._normals @ epoch.sun, 0, None) / epoch.sun[2]
        sunlight[self._is_overshadowed()[self._owners]] = 0.0
        sky = np.array(SHADOW_RGB) * (1.2 - 0.2 * self._normals[:, 2:])
        light = sky + (1 - np.array(SHADOW_RGB)) * sunlight[:, None]
        self._colours = np.clip(np.reshape(sketch.colours, (-1, 3)) * light, 0, 255)

    def _is_overshadowed(self) -> Array:
        terrain = self._surface.terrain
        shade = Raster(
            np.zeros(np.multiply(terrain.values.shape, 4), np.uint8), *terrain.bounds_m[::3], terrain.resolution_m / 4
        )
        self.high_shadows.draw(shade)
        return ~self._tall & (shade.sample(to_xy(self._centres)) > 200)

    def draw(self, image: Array, viewpoint: Viewpoint, tall: bool) -> None:
        """Draw the tall or the low buildings in perspective."""
        lens, origin_m = viewpoint.lens, viewpoint.origin_m
        which = np.flatnonzero((self._tall == tall) & self._inside)
        middles_m = np.column_stack([to_xy(self._centres[which]), (self._bases_m + self._heights_m / 2)[which]])
        radii_m = np.hypot(np.hypot(*self._halves_m[which].T), self._heights_m[which] / 2) + 3
        right, down, depth = ((middles_m - origin_m) @ viewpoint.axes.T).T
        seen = depth > -radii_m
        for offset, tangent in (
            (right, max(lens.cx, lens.width - lens.cx) / lens.fx),
            (down, max(lens.cy, lens.height - lens.cy) / lens.fy),
        ):
            seen &= np.abs(offset) - tangent * depth < radii_m * np.hypot(1, tangent)
        which = which[seen]
        if not len(which):
            return
        which = which[self._is_clear_of_hills(which, origin_m)]

        local = (complex(*origin_m[:2]) - self._centres[which]) / self._axes[which]
        gap_m = np.hypot(*np.maximum(np.abs(to_xy(local)) - self._halves_m[which], 0).T)
        faces = self._faces(which[np.argsort(-gap_m, kind="stable")])
        corners_m = self._corners_m[faces]
        corners_m[..., 2] += self._bases_m[self._owners[faces], None]
        pixels, depths_m = viewpoint.project(corners_m)
        sight_m = origin_m - corners_m[:, 0]
        shown = (np.einsum("ij,ij->i", self._normals[faces], sight_m) > 0) & (depths_m.min(axis=1) > _NEAREST_M)
        shown &= (pixels.max(axis=1) > -1).all(axis=1) & (pixels.min(axis=1) < (lens.width, lens.height)).all(axis=1)
        shown &= self._thickness_m[faces] * lens.fx > THINNEST_PX * depths_m[:, 0]
        fill(image, trimmed(pixels[shown]), self._colours[faces[shown]])

    def draw_leaning(self, canvas: Raster, lean: complex, tall: bool) -> None:
        """Draw the tall or the low buildings as an orthophoto shows them."""
        which = np.flatnonzero(self._tall == tall)
        faces = self._faces(which[np.argsort(-(self._centres[which] * lean.conjugate()).real, kind="stable")])
        faces = faces[self._normals[faces] @ (-lean.real, -lean.imag, 1.0) > 1e-6]
        faces = faces[self._thickness_m[faces] > THINNEST_PX * canvas.resolution_m]
        corners_m = self._corners_m[faces]
        leaning_m = corners_m[..., :2] + corners_m[..., 2:] * (lean.real, lean.imag)
        fill(canvas.values, trimmed(canvas.to_pixel(leaning_m)), self._colours[faces])

    def _faces(self, buildings: Array) -> Array:
        counts = np.diff(self._first)[buildings]
        return np.repeat(self._first[buildings] - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())

    def _is_clear_of_hills(self, buildings: Array, origin_m: Array) -> Array:
        tops_m = np.column_stack([to_xy(self._centres[buildings]), (self._bases_m + self._heights_m)[buildings]])
        distances_m = np.linalg.norm(tops_m - origin_m, axis=1)
        return self._surface.ranges_m(origin_m, (tops_m - origin_m) / distances_m[:, None]) > distances_m


def _shadows(footprints: Array, heights_m: Array, epoch: Epoch) -> FlatQuads:
    """The ground that each wall's shadow sweeps."""
    ends, reach = np.roll(footprints, -1, axis=1), (heights_m * epoch.shadow)[:, None]
    swept = np.stack([footprints, ends, ends + reach, footprints + reach], axis=-1).reshape(-1, 4)
    return FlatQuads(to_xy(swept), np.full((len(swept), 1), 255))
