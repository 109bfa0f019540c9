"""Trees: where they stand, and their crowns and shadows seen from above."""

from collections.abc import Callable

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.simulation.town.epochs import Epoch
from kosim.simulation.town.land import FLOODPLAIN_M, Land
from kosim.simulation.town.plan import Plan
from kosim.simulation.town.polygons import to_xy
from kosim.simulation.town.quads import SUBPIXEL_BITS, to_fixed

CANOPY_M = 8.0
"""Every crown is drawn at this height above the ground."""

_SPACING_M = 4.8
_LARGEST_M = 6.0
_MASK_M = 2.0


class TreeSketch:
    """Collects planted trees."""

    def __init__(self) -> None:
        self.centres: list[complex] = []
        self.radii_m: list[float] = []

    def add(self, centre: complex, radius_m: float) -> None:
        self.centres.append(centre)
        self.radii_m.append(radius_m)


def _carriageways(land: Land, plan: Plan, wider_m: float) -> Raster:
    """1 on the roads, and 0 elsewhere."""
    cells = int(land.size_m / _MASK_M) + 1
    mask = Raster(np.zeros((cells, cells), np.uint8), -land.size_m / 2, land.size_m / 2, _MASK_M)
    for road in plan.roads:
        pixels, thickness = to_fixed(mask.to_pixel(to_xy(road.points))), max(int((road.width_m + wider_m) / _MASK_M), 1)
        cv2.polylines(mask.values, [pixels], False, (1,), thickness, cv2.LINE_8, SUBPIXEL_BITS)
    return mask


def wild_trees(land: Land, plan: Plan, rng: np.random.Generator) -> tuple[Array, Array]:
    """The centres and radii of the forest, and of the scrub on land that nobody uses."""
    steps = np.arange(-land.size_m / 2, land.size_m / 2, _SPACING_M)
    points = (steps[None, :] + 1j * steps[:, None]).ravel()
    points = points + _SPACING_M * 0.36 * (rng.standard_normal(len(points)) + 1j * rng.standard_normal(len(points)))

    taken = _carriageways(land, plan, 4.0)
    for lot in plan.lots:
        cv2.fillConvexPoly(taken.values, np.rint(taken.to_pixel(to_xy(lot.outline))).astype(np.int32), (1,))
    points = points[taken.sample(to_xy(points)) == 0]
    points = points[land.bank_m(points) > FLOODPLAIN_M]

    glades = land.noise.at(points, 45, 10) + 0.4 * land.noise.at(points, 14, 11)
    points = points[glades < np.where(land.woodedness(points) > 0, 1.9, 0.5)]
    age = 3.3 + 0.4 * land.noise.at(points, 90, 12)
    return points, np.clip(age * rng.lognormal(0, 0.2, len(points)), 1.5, _LARGEST_M)


class Trees:
    """All the trees of one epoch."""

    def __init__(self, land: Land, plan: Plan, wild: tuple[Array, Array], planted: TreeSketch, epoch: Epoch) -> None:
        self._noise, self._epoch = land.noise, epoch
        centres, radii_m = np.append(wild[0], planted.centres), np.append(wild[1], planted.radii_m)
        order = np.argsort(radii_m, kind="stable")
        order = order[_carriageways(land, plan, -2.0).sample(to_xy(centres[order])) == 0]
        self._centres, self._radii_m = centres[order], radii_m[order].astype(np.float32)
        self._east, self._north = np.ascontiguousarray(to_xy(self._centres).T, np.float32)

        # A tree's looks follow from where it stands, so that it is the same tree in both epochs.
        own = [land.noise.at(self._centres, 0.5, variant) for variant in (13, 14, 15)]
        stand = [land.noise.at(self._centres, size_m, variant) for size_m, variant in ((130, 16), (50, 17))]
        broadleaves, conifers = np.array(epoch.season.broadleaves), np.array(epoch.season.conifers)
        kind = np.floor(0.9 * own[1] + 0.8 * stand[1]).astype(int)
        evergreen = (stand[0] + 0.5 * own[0] > 0.35)[:, None]
        colours = np.where(evergreen, conifers[kind % len(conifers)], broadleaves[kind % len(broadleaves)])
        self._colours = (colours * (1 + 0.07 * own[2][:, None])).astype(np.float32)

    def draw_shadows(self, shadows: Raster) -> None:
        """Set a mask to 255 where trees shade the ground."""
        for share in (0.25, 0.7):
            shift = share * CANOPY_M * self._epoch.shadow
            self._draw_discs(shadows, self._near(shadows, shift), shift, 0.85, lambda _: 255)

    def crowns(self, window: Raster, leaves: Array) -> tuple[Array, Array] | None:
        """Sunlit RGB and opacity, as float32; None where there is no tree. `leaves` is the window's leaf noise."""
        near = self._near(window, 0j)
        if not len(near):
            return None
        owners = Raster(np.zeros(leaves.shape, np.int32), window.west_m, window.north_m, window.resolution_m)
        self._draw_discs(owners, near, 0j, 1.0, int)
        owner = owners.values
        rows, columns = (np.arange(size, dtype=np.float32) for size in owner.shape)
        centres = window.to_pixel(to_xy(self._centres[near])).astype(np.float32)
        scale = (np.float32(window.resolution_m) / self._radii_m[near]).take(owner)
        east = (columns - centres[:, 0].take(owner)) * scale
        north = (centres[:, 1].take(owner) - rows[:, None]) * scale
        twigs = self._noise.over(window, 0.42, 19)
        # Each crown is a lumpy dome, whose ragged rim opens dark gaps between neighbours.
        rim = east * east + north * north - 0.19 * leaves - 0.07 * twigs
        opacity = np.clip((0.92 - rim) * 6, 0, 1)
        sun = self._epoch.towards_sun
        lumps = leaves - self.leaves(window, 0.4 * sun)
        light = 1.1 + 0.36 * (east * sun.real + north * sun.imag) - 0.36 * rim + 0.17 * lumps + 0.13 * twigs
        return self._colours[near].take(owner, axis=0) * cv2.merge([np.clip(light, 0.3, 1.6)] * 3), opacity

    def leaves(self, window: Raster, shift: complex = 0j) -> Array:
        return self._noise.over(window, 1.3, 18, shift)

    def _near(self, window: Raster, shift: complex) -> Array:
        west, south, east, north = window.bounds_m
        middle = complex(west + east, south + north) / 2 - shift
        near = np.flatnonzero(np.abs(self._east - middle.real) < (east - west) / 2 + _LARGEST_M)
        return near[np.abs(self._north[near] - middle.imag) < (north - south) / 2 + _LARGEST_M]

    def _draw_discs(
        self, canvas: Raster, trees: Array, shift: complex, scale: float, value: Callable[[int], int]
    ) -> None:
        centres = to_fixed(canvas.to_pixel(to_xy(self._centres[trees] + shift))).tolist()
        radii = to_fixed(self._radii_m[trees] * scale / canvas.resolution_m).tolist()
        for index, (centre, radius) in enumerate(zip(centres, radii, strict=True)):
            cv2.circle(canvas.values, centre, radius, (value(index),), -1, cv2.LINE_8, SUBPIXEL_BITS)
