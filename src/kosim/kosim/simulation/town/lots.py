"""What stands or grows on each lot."""

from random import Random

from kosim.simulation.town.buildings import DECKS, SHEETS, STOREY_M, TILES, WALLS, Builder
from kosim.simulation.town.epochs import Epoch
from kosim.simulation.town.plan import Lot
from kosim.simulation.town.polygons import Box, bounding_box, clip, edges, inner_box, inset
from kosim.simulation.town.quads import Colour, GroundSketch, shaded
from kosim.simulation.town.solids import SolidSketch
from kosim.simulation.town.streets import ASPHALT, CONCRETE, PAINT, draw_car
from kosim.simulation.town.trees import TreeSketch

_SOIL = (156.0, 138.0, 112.0)
_BAY_M = 2.6


def _any(colours: tuple[Colour, ...], rng: Random) -> Colour:
    red, green, blue = shaded(rng.choice(colours), rng.uniform(0.88, 1.1))
    return red + rng.uniform(-5, 5), green, blue + rng.uniform(-5, 5)


class Developer:
    """Fills lots. What lasts is drawn from the lot's own seed; cars and crops from the epoch's."""

    def __init__(self, ground: GroundSketch, solids: SolidSketch, trees: TreeSketch, epoch: Epoch) -> None:
        self._ground, self._trees, self._epoch = ground, trees, epoch
        self._builder = Builder(solids, epoch)
        self._today = Random(epoch.seed + 1)

    def develop(self, lot: Lot) -> None:
        rng, site = Random(lot.seed), inner_box(lot.outline, lot.axis)
        if lot.use != "fields" and self._today.random() < self._epoch.changed_share:
            if self._today.random() < 0.5:
                self._ground.area(lot.outline, _any((_SOIL,), self._today), 0.9)
                return
            rng = Random(lot.seed + 1)
        fill, narrowest_m = {
            "houses": (self._house, 7.0),
            "shops": (self._shop, 9.0),
            "towers": (self._tower, 24.0),
            "works": (self._works, 18.0),
            "school": (self._school, 42.0),
            "park": (self._park, 0.0),
            "fields": (self._field, 0.0),
        }[lot.use]
        (fill if site.width_m > narrowest_m else self._park)(lot, site, rng)

    def _house(self, lot: Lot, site: Box, rng: Random) -> None:
        self._ground.area(lot.outline, (104, 104, 98), 0.6)
        yard = _any((CONCRETE, CONCRETE, (138, 136, 132), _SOIL, self._epoch.season.grass), rng)
        self._ground.area(inset(lot.outline, 0.45), yard, 0.7)
        length_m, width_m = (
            min(site.length_m * rng.uniform(0.6, 0.8), 17),
            min(site.width_m * rng.uniform(0.62, 0.82), 12),
        )
        end, side = rng.choice([1, -1]), rng.choice([1, -1])
        house = site.part(
            end * (0.45 - length_m / site.length_m / 2), side * (0.44 - width_m / site.width_m / 2), length_m, width_m
        )
        self._ground.box(
            site.part(-end * 0.34, 0.2 * side, 0.22 * site.length_m, 0.4 * site.width_m),
            _any((self._epoch.season.grass,), rng),
            1.0,
        )
        storeys, wall, roof = rng.choice([1, 1, 2, 2, 3]), _any(WALLS, rng), _any(TILES, rng)
        if rng.random() < 0.35:
            wing = house.part(-end * 0.62, -side * 0.15, 0.3 * length_m, 0.6 * width_m)
            self._builder.pitched(wing, 2.5, wall, rng.choice([roof, _any(SHEETS, rng)]), rng, shed=True)
        elif self._today.random() < 0.4:
            draw_car(self._ground, site.at(-end * 0.38, -0.2 * side), site.axis * 1j, self._epoch, self._today)
        if storeys == 3 or rng.random() < 0.3:
            self._builder.flat(house, storeys, wall, _any(DECKS, rng), rng)
        else:
            self._builder.pitched(house, storeys * STOREY_M + 0.2, wall, roof, rng)
        for _ in range(rng.choice([0, 0, 1, 1, 2])):
            self._trees.add(site.at(-end * 0.42, rng.uniform(-0.45, 0.45)), rng.uniform(1.3, 2.8))

    def _shop(self, lot: Lot, site: Box, rng: Random) -> None:
        self._ground.area(lot.outline, _any((CONCRETE, (128, 127, 126)), rng), 0.5)
        if rng.random() < 0.14:
            self._car_park(site.grown(-0.5))
            return
        share = rng.uniform(0.6, 0.92)
        block = site.part(0.47 - share / 2, 0, site.length_m * share, site.width_m * rng.uniform(0.72, 0.9))
        self._builder.flat(block, rng.choice([2, 3, 3, 4, 4, 5, 6, 9]), _any(WALLS, rng), _any(DECKS, rng), rng)
        if (spare_m := site.length_m * (0.94 - share)) > 5.5:
            self._car_park(site.part(-share / 2 - 0.02, 0, spare_m, site.width_m * 0.9).turned())

    def _tower(self, lot: Lot, site: Box, rng: Random) -> None:
        estate = Random(lot.block_seed)
        self._ground.area(lot.outline, _any((CONCRETE, (164, 142, 126)), estate), 0.4)
        self._ground.area(inset(lot.outline, 1.8), _any((self._epoch.season.grass,), rng), 0.9)
        length_m = min(site.length_m - 9, rng.uniform(44, 66))
        slab = site.part(0, 0.36 - 6 / site.width_m, length_m, estate.uniform(11.5, 14))
        self._ground.box(slab.grown(2.5), CONCRETE, 0.4)
        self._ground.line(slab.centre, site.at(rng.uniform(-0.3, 0.3), -0.5), 3.0, (164, 142, 126))
        wall = _any(((228, 224, 214), (220, 220, 220), (224, 212, 196)), estate)
        self._builder.flat(slab, estate.randint(13, 22) + rng.randint(-2, 3), wall, _any(DECKS, estate), rng)
        depth_m = min(0.8 * site.width_m - 17, 16.5)
        if depth_m > 5.5:
            self._car_park(Box(slab.centre - site.axis * 1j * (10 + depth_m / 2), site.axis, length_m, depth_m))
        if site.width_m > 52:
            self._ground.box(
                site.part(rng.uniform(-0.3, 0.3), -0.38, 14, 9), _any(((168, 106, 88), (84, 128, 112)), rng), 0.3
            )
        self._plant_around(site.grown(-1.5), 0.75, rng)

    def _works(self, lot: Lot, site: Box, rng: Random) -> None:
        self._ground.area(lot.outline, self._epoch.season.grass, 1.0)
        self._ground.area(inset(lot.outline, 1.5), _any((CONCRETE, (134, 133, 130)), rng), 0.6)
        hall = site.part(rng.uniform(-0.05, 0.05), 0.17, site.length_m * rng.uniform(0.6, 0.82), site.width_m * 0.52)
        self._builder.pitched(hall, rng.uniform(5, 8), _any(WALLS, rng), _any(SHEETS, rng), rng, shed=True)
        self._car_park(site.part(-0.2, -0.3, site.length_m * 0.45, 6))
        for _ in range(self._today.randint(2, 9)):
            stack = site.part(
                self._today.uniform(0.1, 0.42), self._today.uniform(-0.4, -0.18), self._today.uniform(2, 7), 2.3
            )
            self._ground.box(stack._replace(centre=stack.centre + self._epoch.shadow), (70, 74, 82))
            self._ground.box(stack, _any(SHEETS, self._today), 0.4)
        self._plant_around(site, 0.15, rng)

    def _school(self, lot: Lot, site: Box, rng: Random) -> None:
        self._ground.area(lot.outline, self._epoch.season.grass, 1.0)
        self._ground.box(site.grown(-3), CONCRETE, 0.5)
        self._builder.flat(site.part(0, 0.34, site.length_m * 0.75, 11), 4, (184, 132, 108), _any(DECKS, rng), rng)
        pitch = site.part(0, -0.14, min(site.length_m * 0.72, 90), min(site.width_m * 0.48, 55))
        self._ground.box(pitch.grown(3.5), (164, 100, 86), 0.3)
        turf = rng.choice([(84, 128, 80), (190, 170, 136)])
        self._ground.box(pitch, PAINT)
        for half in (-0.25, 0.25):
            self._ground.box(pitch.part(half, 0, pitch.length_m / 2, pitch.width_m).grown(-0.35), turf, 0.35)
        self._plant_around(site, 0.7, rng)

    def _park(self, lot: Lot, site: Box, rng: Random) -> None:
        self._ground.area(lot.outline, _any((self._epoch.season.grass,), rng), 1.0)
        if site.width_m > 20:
            middle = site.at(rng.uniform(-0.2, 0.2), rng.uniform(-0.2, 0.2))
            for corner in lot.outline:
                self._ground.line(middle, corner, 2.2, (180, 166, 142), 0.5)
            self._ground.box(Box(middle, site.axis, 12, 9), (172, 150, 130), 0.4)
        for _ in range(int(site.length_m * site.width_m / 55) + 1):
            self._trees.add(site.at(rng.uniform(-0.5, 0.5), rng.uniform(-0.5, 0.5)), rng.uniform(1.8, 4.2))

    def _field(self, lot: Lot, site: Box, rng: Random) -> None:
        ground, season, kind = self._ground, self._epoch.season, rng.random()
        if kind < 0.07 and 12 < site.width_m < 32:
            self._house(lot, site, rng)
            return
        ground.area(lot.outline, shaded(season.grass, 0.9), 1.0)
        if len(sown := inset(lot.outline, 0.9)) < 3:
            return
        crop = _any(season.crops, self._today)
        ground.area(sown, crop, self._today.uniform(0.35, 0.8))
        if kind > 0.9:
            rows, brightness = int(site.width_m / 8), rng.uniform(0.85, 1.05)
            for row in range(rows):
                self._builder.greenhouse(
                    site.part(0, (row + 0.5) / rows - 0.5, site.length_m * 0.9, 6.5),
                    brightness * rng.uniform(0.95, 1.05),
                )
        elif kind > 0.83:
            rows, columns = int(site.width_m / 6), int(site.length_m / 5)
            for index in range(rows * columns):
                place = site.at((index // rows + 0.5) / columns - 0.5, (index % rows + 0.5) / rows - 0.5)
                self._trees.add(place, rng.uniform(1.2, 2.1))
        else:
            box, contrast = bounding_box(sown, lot.axis), self._today.uniform(0.04, 0.2)
            rows = int(box.width_m / self._today.uniform(1.3, 2.6))
            for row in range(rows):
                middle, side = box.at(0, (row + 0.5) / rows - 0.5), box.axis * 1j
                furrow = clip(clip(sown, middle - 0.2 * side, side), middle + 0.2 * side, -side)
                ground.area(furrow, shaded(crop, 1 - contrast * self._today.uniform(0.5, 1.2)), 0.8)

    def _car_park(self, box: Box) -> None:
        self._ground.box(box, shaded(ASPHALT, 1.1), 0.35)
        bays, fullness = int(box.length_m / _BAY_M), self._today.uniform(0.25, 0.8)
        edge = 0.5 - 2.7 / box.width_m
        for across in (edge, -edge) if box.width_m > 14 else (edge,):
            for bay in range(bays):
                self._ground.box(box.part(bay / bays - 0.5, across, 0.08, 4.8), PAINT, 0.5)
                if self._today.random() < fullness:
                    draw_car(
                        self._ground, box.at((bay + 0.5) / bays - 0.5, across), box.axis * 1j, self._epoch, self._today
                    )

    def _plant_around(self, box: Box, share: float, rng: Random) -> None:
        for start, end in edges(box.corners):
            count = int(abs(end - start) / 5)
            for index in range(count):
                if rng.random() < share:
                    jitter = complex(rng.uniform(-1.5, 1.5), rng.uniform(-1.5, 1.5))
                    self._trees.add(start + (end - start) * index / count + jitter, rng.uniform(1.7, 3.6))
