"""The river and the roads, with their bridges, markings and traffic."""

from random import Random

import numpy as np

from kosim.arrays import Array
from kosim.simulation.town.epochs import Epoch
from kosim.simulation.town.land import FLOODPLAIN_M, Land
from kosim.simulation.town.plan import MAIN_ROAD_M, PAVEMENT_M, STREET_M, TRACK_M, Road
from kosim.simulation.town.polygons import Box
from kosim.simulation.town.quads import Colour, GroundSketch, shaded
from kosim.simulation.town.trees import TreeSketch

ASPHALT = (98.0, 99.0, 102.0)
CONCRETE = (166.0, 163.0, 155.0)
PAINT = (205.0, 205.0, 202.0)
_CENTRE_LINE = (196.0, 172.0, 96.0)
_CARS = 4 * [(228, 229, 230)] + 2 * [(44, 46, 52), (150, 154, 160)] + [(84, 88, 96), (48, 72, 130), (150, 46, 44)]
_LANE_M = 3.4
_JUNCTION_M = 15.0


def draw_car(ground: GroundSketch, centre: complex, axis: complex, epoch: Epoch, rng: Random) -> None:
    body, colour = Box(centre, axis, rng.uniform(3.9, 4.7), 1.65), rng.choice(_CARS)
    ground.box(body._replace(centre=centre + 0.9 * epoch.shadow), (50, 53, 62))
    ground.box(body, colour, 0.0)
    ground.box(body.part(-0.06, 0, 2.6, 1.3), (42, 50, 60), 0.0)
    ground.box(body.part(-0.09, 0, 1.4, 1.25), colour, 0.0)


def _sideways(points: Array) -> Array:
    tangents = np.gradient(points)
    return 1j * tangents / np.abs(tangents)


def _strip(ground: GroundSketch, points: Array, left_m: object, right_m: object, colour: Colour, rough: float) -> None:
    side = _sideways(points)
    ground.ribbon((points + side * left_m).tolist(), (points + side * right_m).tolist(), colour, rough)


def draw_river(ground: GroundSketch, trees: TreeSketch, land: Land, epoch: Epoch) -> None:
    river, half_m, season = land.river, land.river_half_width_m, epoch.season
    plain_m = half_m + FLOODPLAIN_M
    _strip(ground, river, plain_m, -plain_m, shaded(season.grass, 1.05), 0.9)
    left_m, right_m = (
        sign * half_m * (0.92 + 0.15 * land.noise.at(river, 110, 6 + sign) + 0.03 * land.noise.at(river, 20, 6 + sign))
        for sign in (1, -1)
    )
    shoals_m = [np.maximum(0.8, 1.5 + 3 * land.noise.at(river, 70, variant)) for variant in (8, 9)]
    _strip(ground, river, left_m + shoals_m[0] + 3, right_m - shoals_m[1] - 3, shaded(season.grass, 0.8), 1.0)
    _strip(ground, river, left_m + shoals_m[0], right_m - shoals_m[1], (160, 152, 130), 0.7)
    for depth in range(7):
        colour = shaded(season.water, 1.24 - 0.04 * depth)
        _strip(ground, river, left_m * (1 - 0.07 * depth), right_m * (1 - 0.07 * depth), colour, 0.12)
    _strip(ground, river, plain_m - 7, plain_m - 10, (150, 104, 92), 0.3)
    _strip(ground, river, 7 - plain_m, 9.5 - plain_m, CONCRETE, 0.3)
    rng = Random(len(river))
    for point, side in zip(river.tolist(), _sideways(river).tolist(), strict=True):
        for offset_m in (plain_m - 2, 2 - plain_m, rng.choice([1, -1]) * (half_m + rng.uniform(5, 11))):
            if rng.random() < 0.55:
                trees.add(point + side * complex(offset_m, rng.uniform(-4, 4)), rng.uniform(1.8, 4.0))


def draw_roads(ground: GroundSketch, trees: TreeSketch, roads: list[Road], land: Land, epoch: Epoch) -> None:
    traffic, lasting = Random(epoch.seed), Random(len(roads))
    main = [road for road in roads if road.width_m == MAIN_ROAD_M]
    for road in main:
        bridge = road.points[land.bank_m(road.points) < FLOODPLAIN_M - 8]
        if len(bridge) > 1:
            _strip(ground, bridge + 6 * epoch.shadow, 10, -10, (36, 48, 54), 0.3)
    for road in roads:
        if road.width_m > TRACK_M:
            half_m = road.width_m / 2 + (PAVEMENT_M if road.width_m == MAIN_ROAD_M else 0.9)
            _strip(ground, road.points, half_m, -half_m, lasting.choice([CONCRETE, (158, 144, 134)]), 0.4)
    for road in sorted(roads, key=lambda road: road.width_m):
        colour = shaded(CONCRETE, 1.04) if road.width_m == TRACK_M else ASPHALT
        wear = 1.0 + (0.03 if road.width_m == MAIN_ROAD_M else 0.16) * lasting.uniform(-0.3, 1.5)
        _strip(ground, road.points, road.width_m / 2, -road.width_m / 2, shaded(colour, wear), 0.3)
        if road.width_m == STREET_M:
            if len(road.points) > 12:
                _strip(ground, road.points[1:-1], 0.04, -0.04, _CENTRE_LINE, 0.4)
            _drive(ground, road.points[1:-1], (-2.5, 2.5), 0.2, epoch, traffic)
    for road in main:
        for end in (road.points[0], road.points[-1]):
            ground.area((end + MAIN_ROAD_M / 2 * np.exp(np.arange(8) * np.pi / 4 * 1j)).tolist(), ASPHALT, 0.3)
    for road in main:
        margin = int(np.ceil(_JUNCTION_M / abs(road.points[1] - road.points[0])))
        if len(points := road.points[margin:-margin]) > 2:
            _mark(ground, points)
            _drive(ground, points, tuple(_LANE_M * lane for lane in (-1.5, -0.5, 0.5, 1.5)), 0.13, epoch, traffic)
            dry = land.bank_m(points) > FLOODPLAIN_M
            for point, side in zip(points[dry].tolist(), _sideways(points)[dry].tolist(), strict=True):
                for sign in (1, -1):
                    if lasting.random() < 0.7:
                        trees.add(point + sign * side * (MAIN_ROAD_M / 2 + 1.5), lasting.uniform(1.7, 3.0))


def _mark(ground: GroundSketch, points: Array) -> None:
    """A centre line, lane lines, and a zebra crossing at each end."""
    for offset_m, half_m, colour in ((0, 0.12, _CENTRE_LINE), (7.0, 0.04, PAINT), (-7.0, 0.04, PAINT)):
        _strip(ground, points, offset_m + half_m, offset_m - half_m, colour, 0.5)
    sides = _sideways(points).tolist()
    for point, side in zip(points[:-1].tolist(), sides, strict=False):
        for lane in (side * _LANE_M, -side * _LANE_M):
            ground.line(point + lane, point + lane - 4j * side, 0.1, PAINT, 0.5)
    for point, side in ((complex(points[0]), sides[0]), (complex(points[-1]), -sides[-1])):
        for stripe in range(-6, 7):
            ground.line(point + side * (1.1 * stripe + 1j), point + side * (1.1 * stripe + 5j), 0.35, PAINT, 0.5)


def _drive(
    ground: GroundSketch, points: Array, lanes_m: tuple[float, ...], share: float, epoch: Epoch, rng: Random
) -> None:
    for start, end in zip(points[:-1].tolist(), points[1:].tolist(), strict=True):
        axis = (end - start) / abs(end - start)
        for lane_m in lanes_m:
            if rng.random() < share:
                centre = start + axis * complex(rng.uniform(0, 4), lane_m)
                draw_car(ground, centre, axis if lane_m < 0 else -axis, epoch, rng)
