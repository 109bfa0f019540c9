import cv2
import numpy as np
import pytest
from simulation.worlds import centroid, pixel_of, terrain_of

from kosim.errors import InputError
from kosim.geometry.attitude import Attitude
from kosim.geometry.camera import Camera, Lens
from kosim.geometry.raster import Raster
from kosim.geometry.rig import load_rig
from kosim.simulation.surface import Surface
from kosim.simulation.town import DAEJEON, Town
from kosim.simulation.town.epochs import Epoch
from kosim.simulation.town.polygons import Box, edges
from kosim.simulation.town.solids import Solids, SolidSketch
from kosim.simulation.viewpoint import photograph
from kosim.simulation.world import open_world

RIG = load_rig()
EPOCH = Epoch.of("flight", 0)
FLAT = Surface(terrain_of(lambda east, _: 50 + 0 * east, 400.0))


@pytest.fixture(scope="module")
def town():
    return Town(1, 600)


def grey(image):
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)


def likeness(one, other):
    return np.corrcoef(grey(one).ravel(), grey(other).ravel())[0, 1]


def tower(surface=FLAT):
    """60 m high at (30, -20), with blue walls, a green roof and a small red mark in its middle."""
    sketch, box = SolidSketch(), Box(30 - 20j, np.exp(0.4j), 20, 12)
    sketch.begin(box, 60)
    for start, end in edges(box.corners):
        sketch.wall(start, end, 0, 60, (0, 0, 200))
    sketch.level(box, 60, (0, 200, 0))
    sketch.level(box.part(0, 0, 3, 3), 60, (200, 0, 0))
    return Solids(sketch, surface, EPOCH)


def picture(solids, camera, position, attitude):
    def draw(viewpoint):
        image = np.zeros((viewpoint.lens.height, viewpoint.lens.width, 3), np.uint8)
        solids.draw(image, viewpoint, tall=True)
        return image

    return photograph(draw, DAEJEON, camera, np.array(position, float), attitude)


def test_a_seed_gives_the_same_town_and_another_seed_an_unrelated_one(town):
    ortho = town.orthophoto("map").values
    assert np.array_equal(ortho, Town(1, 600).orthophoto("map").values)
    assert abs(likeness(ortho, Town(2, 600).orthophoto("map").values)) < 0.15


def test_the_map_shows_the_same_place_on_another_day(town):
    on_map, in_flight = town.orthophoto("map"), town.orthophoto("flight")
    assert on_map.resolution_m == 0.96
    assert on_map.bounds_m == pytest.approx(town.bounds_m)
    assert 0.3 < likeness(on_map.values, in_flight.values) < 0.85
    footprints = [set(town._scenery(epoch).solids._centres.tolist()) for epoch in ("map", "flight")]
    assert 0.02 < len(footprints[0] ^ footprints[1]) / len(footprints[1]) < 0.25


@pytest.mark.parametrize("lean", [(0.0, 0.0), (0.3, -0.2)])
def test_a_distant_camera_sees_the_orthophoto_with_the_matching_lean(town, lean):
    """From 20 km rays are nearly parallel, so perspective and orthophoto must agree on ground, crowns and roofs."""
    range_m, ortho = 20_000.0, town.orthophoto("flight", 0.48, lean)
    place = np.array([0, 0, town.ground_m(np.zeros(2))])
    position = place + range_m * np.array([-lean[0], -lean[1], 1])
    focal, middle = range_m / 0.48, 199.5
    lens = Lens(400, 400, focal, focal, middle - focal * lean[0], middle + focal * lean[1])
    attitude = Attitude(0, 0, town.grid.convergence_deg(position))
    seen = town.render(Camera("far", lens, (0, 0, 0), 0, -90, 0), position, attitude)

    expected = ortho.values[425:825, 425:825]
    if any(lean):  # In an orthophoto the terrain itself does not lean.
        pixels = np.dstack(np.meshgrid(np.arange(400), np.arange(400))) + 425.0
        places = ortho.to_position(pixels)
        places = places - (town.ground_m(places) - place[2])[..., None] * np.array(lean)
        expected = cv2.remap(ortho.values, ortho.to_pixel(places).astype(np.float32), None, cv2.INTER_LINEAR)
    assert likeness(seen, expected) > 0.95
    assert cv2.phaseCorrelate(grey(seen), grey(expected))[0] == pytest.approx((0, 0), abs=0.25)


@pytest.mark.parametrize("height_m", [100, 300])
def test_every_level_of_detail_lies_in_the_same_place(town, height_m):
    position = np.array([40, -30, town.ground_m(np.array([40, -30])) + height_m])
    fine, coarse = (
        town.render(
            Camera("down", Lens.from_hfov(640 // n, 480 // n, 30), (0, 0, 0), 0, -90, 0), position, Attitude(0, 0, 35)
        )
        for n in (1, 4)
    )
    fine = cv2.resize(fine, (160, 120), interpolation=cv2.INTER_AREA)
    assert likeness(fine, coarse) > 0.85
    assert cv2.phaseCorrelate(grey(fine), grey(coarse))[0] == pytest.approx((0, 0), abs=0.25)


@pytest.mark.parametrize(
    ("camera", "position", "attitude"),
    [
        (RIG["center"], (10, 0, 350), Attitude(2, -3, 200)),
        (RIG["front"], (20, -90, 350), Attitude(-2, 3, 10)),
        (Camera("oblique", Lens.from_hfov(640, 480, 50), (1, 0, 0), 90, -35, 5), (-110, -5, 220), Attitude(0, 0, 0)),
    ],
)
def test_a_towers_roof_appears_where_the_camera_model_says_above_its_walls(camera, position, attitude):
    image = picture(tower(), camera, position, attitude)
    assert centroid(image[..., 0]) == pytest.approx(pixel_of((30, -20, 110), camera, position, attitude), abs=0.35)
    assert (image[..., 2] > 50).sum() > 100


def test_a_hill_hides_a_tower_behind_it():
    ridge = Surface(terrain_of(lambda east, _: 50 + np.maximum(0, 150 - 3 * np.abs(east + 100)), 400.0))
    view = Camera("east", Lens.from_hfov(160, 120, 60), (0, 0, 0), 90, -10, 0), (-300, -20, 150), Attitude(0, 0, 0)
    assert picture(tower(), *view).any()
    assert not picture(tower(ridge), *view).any()


def test_lean_moves_a_roof_by_its_height_and_the_shadow_falls_away_from_the_sun():
    canvas = Raster(np.zeros((400, 400, 3), np.uint8), -100, 100, 0.5)
    tower().draw_leaning(canvas, 0.2 - 0.1j, tall=True)
    assert canvas.to_position(centroid(canvas.values[..., 0])) == pytest.approx((42, -26), abs=0.15)
    assert canvas.values[..., 2].any()

    shadow = Raster(np.zeros((400, 400), np.uint8), -100, 100, 0.5)
    tower().shadows.draw(shadow)
    middle = np.array([30, -20]) - 30 * np.array(EPOCH.sun[:2]) / EPOCH.sun[2]
    assert shadow.to_position(centroid(shadow.values)) == pytest.approx(middle, abs=0.5)


def test_the_map_sources_read_back_at_daejeon(town, tmp_path):
    world = open_world(*town.write_map_sources(tmp_path))
    places = np.random.default_rng(0).uniform(-280, 280, (50, 2))
    assert (world.grid.lat_deg, world.grid.lon_deg) == pytest.approx((36.3504, 127.3845))
    assert world.ground_m(places) == pytest.approx(town.ground_m(places), abs=0.3)
    assert np.ptp(town.terrain.values) > 10


@pytest.mark.parametrize("seed", range(6))
def test_the_smallest_towns_can_be_seen_from_the_ground_and_from_outside(seed):
    town = Town(seed, 200)
    ahead = Camera("ahead", Lens.from_hfov(64, 48, 90), (0, 0, 0), 0, -20, 0)
    assert town.render(ahead, np.array([0, 0, town.ground_m(np.zeros(2))]), Attitude(0, 0, 0)).shape == (48, 64, 3)
    assert town.render(ahead, np.array([0, -250, 200.0]), Attitude(0, 0, 0))[24:, :, 1].max() > 60
    assert town.orthophoto("map", 2.0).values.std() > 5


@pytest.mark.parametrize(("seed", "size_m"), [(-1, 2000), (0, 2), (0, 1e6), (0, float("nan"))])
def test_an_impossible_town_is_refused(seed, size_m):
    with pytest.raises(InputError, match="a town"):
        Town(seed, size_m)
