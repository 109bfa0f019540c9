"""The street plan: Voronoi districts between main roads, each cut again and again into blocks and then lots."""

import cmath
from dataclasses import dataclass
from random import Random

import numpy as np

from kosim.arrays import Array
from kosim.simulation.town.land import FLOODPLAIN_M, Land
from kosim.simulation.town.polygons import Box, Polygon, bounding_box, clip, edges, inset

MAIN_ROAD_M = 15.0
STREET_M = 7.0
TRACK_M = 3.5
PAVEMENT_M = 2.5
_DISTRICT_M = 340.0
_ROAD_STEP_M = 10.0

# For each kind of district: the longest block, the width of the roads between blocks, and the longest lot.
_GRAIN = {
    "houses": (92.0, STREET_M, 23.0),
    "shops": (110.0, STREET_M, 40.0),
    "towers": (215.0, STREET_M, 74.0),
    "works": (170.0, STREET_M, 80.0),
    "fields": (230.0, TRACK_M, 85.0),
}
# The share of each kind's blocks that are something else.
_EXCEPTIONS = {
    "houses": {"shops": 0.14, "park": 0.05, "fields": 0.03},
    "shops": {"houses": 0.2, "park": 0.05, "school": 0.06, "towers": 0.1},
    "towers": {"school": 0.12, "park": 0.06},
    "works": {"fields": 0.15},
    "fields": {"works": 0.03},
}


@dataclass(frozen=True)
class Road:
    points: Array
    width_m: float


@dataclass(frozen=True)
class Lot:
    outline: Polygon
    axis: complex
    """The direction of the streets around it."""
    use: str
    seed: int
    block_seed: int
    """Shared by neighbours that are built alike."""


class Plan:
    def __init__(self, land: Land, rng: Random) -> None:
        self._land, self._rng = land, rng
        self.roads: list[Road] = []
        self.lots: list[Lot] = []
        reach = int(land.size_m / 2 / _DISTRICT_M) + 1
        turn = cmath.rect(_DISTRICT_M, rng.uniform(-0.3, 0.3))
        steps = range(-reach, reach + 1)
        sites = [turn * complex(x + rng.uniform(-0.5, 0.5), y + rng.uniform(-0.5, 0.5)) for x in steps for y in steps]
        sites.sort(key=abs)
        # The districts at the middle are one of each kind, so that any short flight sees variety.
        central = ["towers", "houses", *rng.sample(["shops", "fields", "houses", "towers"], 4)]
        laid = set()
        for index, site in enumerate(sites):
            district = Box(0j, 1 + 0j, land.size_m + 120, land.size_m + 120).corners
            for other in sorted(sites, key=lambda other: abs(other - site))[1:16]:
                district = clip(district, (site + other) / 2, site - other)
            if len(district) < 3:
                continue
            for start, end in edges(district):
                key = (round((start + end).real), round((start + end).imag))
                if key not in laid:
                    laid.add(key)
                    self._lay_road(start, end, MAIN_ROAD_M)
            use = central[index] if index < len(central) else self._district_use(site)
            axis = bounding_box(district).axis
            for block in self._cut(inset(district, MAIN_ROAD_M / 2 + PAVEMENT_M), axis, *_GRAIN[use][:2]):
                self._divide(block, axis, use)

    def _district_use(self, site: complex) -> str:
        rural = float(self._land.noise.at(np.array([site]), 900, 4)[0]) + 2 * abs(site) / self._land.size_m > 0.9
        weights = (2, 0, 0.3, 1, 7) if rural else (5, 2, 2.5, 1.2, 0.6)
        return self._rng.choices(list(_GRAIN), weights)[0]

    def _divide(self, block: Polygon, axis: complex, district_use: str) -> None:
        others = _EXCEPTIONS[district_use]
        use = self._rng.choices([district_use, *others], [1 - sum(others.values()), *others.values()])[0]
        outlines = self._cut(block, axis, _GRAIN[use][2], 0.0) if use in _GRAIN else [block]
        block_seed = self._rng.getrandbits(32)
        bent_axis = complex(np.diff(self._land.bend(np.mean(block) + np.array([0, axis])))[0])
        for outline in outlines:
            bent = self._land.bend(outline)
            if self._land.is_open([*bent, bent.mean()]).all():
                self.lots.append(Lot(bent.tolist(), bent_axis, use, self._rng.getrandbits(32), block_seed))
            elif use in ("fields", "works", "towers") and self._land.is_open(bent).any():
                # Smaller plots fill the ragged edge against the forest and the river.
                for plot in self._cut(outline, axis, 32.0, 0.0):
                    if self._land.is_open(bent := self._land.bend(plot)).all():
                        self.lots.append(Lot(bent.tolist(), bent_axis, "fields", self._rng.getrandbits(32), block_seed))

    def _cut(self, polygon: Polygon, axis: complex, longest_m: float, road_m: float) -> list[Polygon]:
        if len(polygon) < 3:
            return []
        box = bounding_box(polygon, axis)
        if box.width_m < 3:
            return []
        if box.length_m < longest_m * self._rng.uniform(0.8, 1.25):
            return [polygon]
        point = box.at(self._rng.uniform(-0.13, 0.13), 0)
        normal = box.axis * cmath.rect(1, self._rng.gauss(0, 0.035 if road_m else 0.008))
        if road_m:
            ends = sorted(clip(polygon, point, normal), key=lambda corner: abs(((corner - point) / normal).real))[:2]
            overrun = (ends[1] - ends[0]) / (abs(ends[1] - ends[0]) or 1.0) * (road_m / 2 + PAVEMENT_M + 1)
            self._lay_road(ends[0] - overrun, ends[1] + overrun, road_m)
        gap = normal * (road_m / 2 + 0.8 if road_m else 0.0)
        halves = clip(polygon, point + gap, normal), clip(polygon, point - gap, -normal)
        return [piece for half in halves for piece in self._cut(half, axis, longest_m, road_m)]

    def _lay_road(self, start: complex, end: complex, width_m: float) -> None:
        """Main roads bridge the river and cross the forest; lesser ones stop at both."""
        points = self._land.bend(np.linspace(start, end, int(abs(end - start) / _ROAD_STEP_M) + 2))
        if width_m == MAIN_ROAD_M:
            low = self._land.bank_m(points) < FLOODPLAIN_M
            if low.sum() * _ROAD_STEP_M < 220 and self._land.woodedness(points).max() < 0.6:
                self.roads.append(Road(points, width_m))
                return
            width_m = STREET_M
        usable = self._land.is_open(points)
        for run in np.split(np.arange(len(points)), np.flatnonzero(np.diff(usable)) + 1):
            if usable[run[0]] and len(run) > 2:
                self.roads.append(Road(points[run], width_m))
