"""The kinds of building."""

from random import Random

from kosim.simulation.town.epochs import Epoch
from kosim.simulation.town.polygons import Box, edges
from kosim.simulation.town.quads import Colour, shaded
from kosim.simulation.town.solids import SolidSketch

STOREY_M = 2.9
WALLS = ((214, 208, 196), (196, 190, 180), (164, 116, 96), (222, 220, 214), (176, 172, 168), (186, 160, 134))
TILES = ((92, 94, 100), (74, 76, 84), (156, 96, 76), (120, 84, 72), (78, 110, 152), (132, 134, 136), (172, 118, 84))
SHEETS = ((84, 124, 172), (188, 192, 196), (208, 210, 208), (104, 140, 176), (146, 150, 154), (150, 98, 84))
# Korean flat roofs are very often sealed with green urethane.
DECKS = ((98, 128, 110), (110, 136, 120), (160, 160, 156), (182, 180, 174), (132, 133, 134), (148, 144, 136))
_GLASS = (96, 108, 122)
_SOLAR = (44, 56, 88)


class Builder:
    def __init__(self, solids: SolidSketch, epoch: Epoch) -> None:
        self._solids, self._epoch = solids, epoch

    def pitched(self, box: Box, eaves_m: float, wall: Colour, roof: Colour, rng: Random, shed: bool = False) -> None:
        """A house with a gabled or hipped roof, or a shed with a low, ribbed one."""
        solids = self._solids
        box = box if box.length_m >= box.width_m else box.turned()
        ridge_m = eaves_m + box.width_m * (0.08 if shed else rng.uniform(0.2, 0.3))
        solids.begin(box, (eaves_m + ridge_m) / 2)
        self._walls(box.grown(-0.4), eaves_m, wall, 0 if shed else 4.0)
        hip = 0.0 if shed or rng.random() < 0.4 else 0.45 * box.width_m / box.length_m
        slope, solar = (eaves_m, eaves_m, ridge_m, ridge_m), rng.random() < 0.16
        sides = box, box._replace(axis=-box.axis)
        for side in sides:
            apex = side.at(0.5 - hip, 0)
            solids.face([side.at(0.5, -0.5), side.at(0.5, 0.5), apex, apex], slope, roof if hip else wall)
        for side in sides:
            solids.face(
                [side.at(-0.5, -0.5), side.at(0.5, -0.5), side.at(0.5 - hip, 0), side.at(hip - 0.5, 0)], slope, roof
            )
            panels = int(box.length_m / 2.5) if shed else 0
            strips = [
                (index / panels - 0.5, 0.8 / panels, 0.0, 1.0, shaded(roof, rng.uniform(0.9, 1.08)))
                for index in range(panels)
            ]
            if not shed:
                courses = int(box.width_m / 1.8)
                for course in range(courses):
                    low, high = course / courses, (course + 0.3) / courses
                    strips.append(
                        (hip * high - 0.5, 1 - 2 * hip * high, low, high, shaded(roof, rng.uniform(0.86, 0.96)))
                    )
            if solar and side.axis.real > 0:
                strips.append((-0.2, 0.4, 0.2, 0.7, _SOLAR))
            for start, length, low, high, colour in strips:
                patch = side.part(
                    start + length / 2, (low + high) / 4 - 0.5, length * box.length_m, (high - low) * box.width_m / 2
                )
                low_m, high_m = (eaves_m + share * (ridge_m - eaves_m) for share in (low, high))
                solids.face(patch.corners, (low_m, low_m, high_m, high_m), colour)
        solids.level(box.part(0, 0, box.length_m * (1 - 2 * hip), 0.2), ridge_m, shaded(roof, 1.18))

    def flat(self, box: Box, storeys: int, wall: Colour, deck: Colour, rng: Random) -> None:
        """A block with a parapet, stair heads and machinery on its roof."""
        solids, height_m = self._solids, storeys * STOREY_M + 0.6
        solids.begin(box, height_m)
        self._walls(box, height_m, wall, 4.0 if storeys < 8 else 5.5)
        solids.level(box, height_m, (200, 198, 192))
        inside = box.grown(-0.45)
        solids.level(inside, height_m, shaded(deck, 0.6))
        lit = inside.grown(-0.2)
        solids.level(lit._replace(centre=lit.centre + 0.25 * self._epoch.shadow), height_m, deck)
        for _ in range(2 + int(box.length_m * box.width_m / 90)):
            stain = inside.part(
                rng.uniform(-0.3, 0.3), rng.uniform(-0.3, 0.3), *(rng.uniform(0.1, 0.35) * size for size in inside[2:])
            )
            solids.level(stain, height_m, shaded(deck, rng.uniform(0.92, 1.07)))
        if storeys >= 8:
            # A large roof is cast in slabs, which weather unevenly.
            columns, rows, cast = int(box.length_m / 3.2), int(box.width_m / 3.2), lit.grown(-0.3)
            for index in range(columns * rows):
                along, across = (index // rows + 0.5) / columns - 0.5, (index % rows + 0.5) / rows - 0.5
                slab = cast.part(along, across, cast.length_m / columns - 0.15, cast.width_m / rows - 0.15)
                solids.level(slab, height_m, shaded(deck, rng.uniform(0.99, 1.1)))
        if rng.random() < 0.2:
            for row in range(3):
                solids.level(
                    inside.part(0.15, 0.2 * row - 0.2, inside.length_m * 0.4, inside.width_m * 0.13), height_m, _SOLAR
                )
        for _ in range(rng.randint(1, 3 + int(box.length_m / 6))):
            unit = inside.part(
                rng.uniform(-0.4, 0.4), rng.uniform(-0.36, 0.36), rng.uniform(0.7, 1.8), rng.uniform(0.6, 1.2)
            )
            self._shadow(unit, height_m, 0.7, deck)
            solids.level(
                unit,
                height_m + 0.7,
                rng.choice([(214, 214, 210), (190, 192, 194), (206, 180, 84), (84, 120, 170)][: 2 + 2 * (storeys < 4)]),
            )
        heads = max(1, int(box.length_m / 20))
        size_m = min(5.5, 0.3 * box.width_m + 0.8)
        for index in range(heads):
            along = (index + 0.5) / heads - 0.5 + (rng.uniform(-0.25, 0.25) if heads == 1 else 0)
            head, rise_m = inside.part(along, 0.14, size_m * 1.1, size_m), min(0.7 * size_m, 3.5)
            self._shadow(head, height_m, rise_m, deck)
            for start, end in edges(head.corners):
                solids.wall(start, end, height_m, height_m + rise_m, wall)
            solids.level(head, height_m + rise_m, (196, 194, 188))
            solids.level(head.grown(-0.35), height_m + rise_m, shaded(deck, 0.95))

    def greenhouse(self, box: Box, brightness: float) -> None:
        self._solids.begin(box, 2.0)
        for side in (box, box._replace(axis=-box.axis)):
            slope = side.part(0, -0.36, box.length_m, 0.28 * box.width_m)
            self._solids.face(slope.corners, (0.6, 0.6, 2.2, 2.2), shaded((192, 200, 202), brightness))
        self._solids.level(box.part(0, 0, box.length_m, 0.44 * box.width_m), 2.2, shaded((208, 214, 216), brightness))

    def _shadow(self, box: Box, level_m: float, rise_m: float, deck: Colour) -> None:
        for share in (0.25, 0.5):
            self._solids.level(
                box._replace(centre=box.centre + share * rise_m * self._epoch.shadow), level_m, shaded(deck, 0.55)
            )

    def _walls(self, box: Box, height_m: float, colour: Colour, bay_m: float) -> None:
        """Four walls. With a bay width, bands of glass on each storey are parted into windows by piers."""
        storeys = int(height_m / STOREY_M)
        for start, end in edges(box.corners):
            self._solids.wall(start, end, 0.0, height_m, colour)
            bays, run = int(abs(end - start) / bay_m) if bay_m else 0, end - start
            if not bays:
                continue
            # The end walls of a slab block are blank but for a column of small windows.
            margin = 0.42 if storeys >= 8 and abs(run) < 0.6 * box.length_m else 0.08
            for storey in range(storeys):
                sill_m = storey * STOREY_M + 1.1
                self._solids.wall(
                    start + margin * run,
                    end - margin * run,
                    sill_m,
                    sill_m + 1.1,
                    shaded(_GLASS, 1 + 0.12 * (storey * 7 % 4)),
                )
            for bay in range(1, bays):
                pier, half = start + run * bay / bays, run / bays * 0.11
                self._solids.wall(pier - half, pier + half, 0.0, height_m, colour)
