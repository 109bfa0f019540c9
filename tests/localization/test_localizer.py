"""The whole chain, against views drawn here by geodesics on the ellipsoid, sharing no geometry with the product.

Views and map are of one date: these tests pin conventions and behaviour, and are no measure of accuracy.
"""

from dataclasses import replace

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from rasters import write_raster

from kosim.errors import ModelError
from kosim.flightlog.estimates import Reason, State
from kosim.flightlog.groups import Height, View, ViewGroup
from kosim.geometry.attitude import Attitude, wrap_deg
from kosim.geometry.camera import Camera, Lens
from kosim.localization.localizer import Localizer
from kosim.maps.build import build_map
from kosim.simulation.draped import DrapedOrtho
from kosim.simulation.town import Town

WGS84 = pyproj.Geod(ellps="WGS84")
SIDE_PX, PIXEL_M = 256, 0.96
NADIR = Camera("down", Lens.from_hfov(SIDE_PX, SIDE_PX, 53.130102), (0, 0, 0), 0, -90, 0)  # Sees one height across.
# At the edges of their UTM zones, where grid north is 2.5 degrees from true north.
PLACES = {"north": ("EPSG:32632", 60.0, 11.9), "south": ("EPSG:32719", -54.0, -65.95)}


class Site:
    def __init__(self, folder, town, crs, lat, lon):
        self.lat, self.lon, self._to_crs = lat, lon, pyproj.Transformer.from_crs(4326, crs, always_xy=True)
        path = write_raster(folder / "ortho.tif", town, crs, lat, lon, PIXEL_M)
        self.map, self._image = build_map([path], folder / "map"), town
        with rasterio.open(path) as file:
            self._left, self._top = file.bounds.left, file.bounds.top

    def point(self, azimuth_deg, metres):
        return WGS84.fwd(self.lon, self.lat, azimuth_deg, metres)[:2]

    def group(self, point, heading_deg, height_m=160.0, time_s=0.0):
        right, forward = (np.mgrid[:SIDE_PX, :SIDE_PX][::-1] - (SIDE_PX - 1) / 2) * height_m / SIDE_PX * [[[1]], [[-1]]]
        azimuths = heading_deg + np.degrees(np.arctan2(right, forward))
        lon, lat, _ = WGS84.fwd(*(np.full(right.shape, value) for value in point), azimuths, np.hypot(right, forward))
        x, y = self._to_crs.transform(lon, lat)
        columns, rows = (x - self._left) / PIXEL_M - 0.5, (self._top - y) / PIXEL_M - 0.5
        image = cv2.remap(self._image, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
        return ViewGroup(round(time_s * 1e9), (View(NADIR, image),), Attitude(0, 0, heading_deg + 4), Height(height_m))


def error_m(fix, point):
    return WGS84.inv(*point, fix.lon_deg, fix.lat_deg)[2]


@pytest.fixture(scope="module")
def town():
    return Town(seed=7, size_m=800).orthophoto("flight", PIXEL_M).values


@pytest.fixture(scope="module")
def sites(tmp_path_factory, town):
    return {name: Site(tmp_path_factory.mktemp(name), town, *place) for name, place in PLACES.items()}


@pytest.fixture
def site(sites):
    return sites["north"]


@pytest.mark.parametrize("hemisphere", PLACES)
@pytest.mark.parametrize("heading_deg", [0, 90, 180, 270])
def test_heading_is_from_true_north_not_the_imagerys_grid_north(sites, hemisphere, heading_deg):
    site = sites[hemisphere]
    point = site.point(heading_deg + 30, 150)
    fix = Localizer(site.map).locate(site.group(point, heading_deg)).fix
    assert error_m(fix, point) < 0.6
    assert abs(wrap_deg(fix.heading_deg - heading_deg)) < 0.4
    assert 0 <= fix.heading_deg < 360


def test_heading_is_from_true_north_not_the_maps_own_grid_north(tmp_path, town):
    site = Site(tmp_path, town, "EPSG:32633", 89.8, 15.0)  # So near the pole that 250 m east turns north by 0.64.
    point = site.point(90, 250)
    assert abs(wrap_deg(Localizer(site.map).locate(site.group(point, 10)).fix.heading_deg - 10)) < 0.3


@pytest.mark.parametrize("share", [0.75, 1.25])
def test_a_height_that_is_a_quarter_wrong_is_measured_from_the_map(site, share):
    point = site.point(200, 90)
    fix = Localizer(site.map).locate(replace(site.group(point, 33), height=Height(160 * share))).fix
    assert error_m(fix, point) < 1
    assert fix.height_m == pytest.approx(160, rel=0.01)


def test_with_no_compass_the_heading_comes_from_the_map(site):
    group = replace(site.group(site.point(10, 100), 217), attitude=Attitude(0, 0, None))
    assert Localizer(site.map).locate(group).fix.heading_deg == pytest.approx(217, abs=0.4)


@pytest.mark.parametrize("with_terrain", [True, False])
def test_an_oblique_distorted_camera_is_placed_over_a_hillside(tmp_path, town, with_terrain):
    east_m = np.tile(np.arange(-500, 500, 5, np.float32), (200, 1))
    hill = 0.1 * east_m + (20 * np.cos(east_m / 60) if with_terrain else 0)  # A plain slope needs no terrain model.
    dem = write_raster(tmp_path / "dem.tif", 300 + hill, *PLACES["south"], 5.0)
    ortho = write_raster(tmp_path / "ortho.tif", town, *PLACES["south"], PIXEL_M)
    world, map_ = DrapedOrtho.open(ortho, dem), build_map([ortho], tmp_path / "map", dem if with_terrain else None)
    camera = Camera("side", Lens(640, 480, 600, 600, 310, 250, (-0.1, 0.02, 0, 0)), (0, 2, 0), 90, -60, 0)
    position_m, attitude = np.array([-60.0, 40.0]), Attitude(6, -4, 20)
    image = world.render(camera, np.array([*position_m, world.ground_m(position_m) + 200]), attitude)
    fix = Localizer(map_).locate(ViewGroup(0, (View(camera, image),), attitude, Height(200))).fix
    assert error_m(fix, world.grid.to_geo(position_m)[::-1]) < 1.5
    assert fix.height_m == pytest.approx(200, abs=2)


def test_a_pitch_that_would_put_the_fix_50_m_off_is_noticed_where_the_terrain_is_known(tmp_path, town):
    dem = write_raster(tmp_path / "dem.tif", np.zeros((200, 200), np.float32), *PLACES["south"], 5.0)
    site = Site(tmp_path, town, *PLACES["south"])
    localizer = Localizer(build_map([tmp_path / "ortho.tif"], tmp_path / "map", dem), independent=True)
    group = site.group(site.point(0, 50), 0, height_m=400)
    assert localizer.locate(group).fix
    assert localizer.locate(replace(group, attitude=Attitude(0, 7.2, 0))).reason is Reason.NOT_LEVEL


def test_ground_that_is_not_on_the_map_gives_no_fix(site):
    localizer = Localizer(site.map, independent=True)
    for azimuth_deg in range(0, 360, 60):
        group = site.group(site.point(azimuth_deg, 200), azimuth_deg)
        mirrored = (View(NADIR, group.views[0].image[::-1].copy()),)
        assert localizer.locate(replace(group, views=mirrored)).fix is None


def test_a_place_that_is_on_the_map_twice_is_ambiguous(tmp_path, town):
    twice = np.tile(town[200:600, 200:600], (1, 2, 1))
    site = Site(tmp_path, twice, *PLACES["north"])
    assert Localizer(site.map).locate(site.group(site.point(90, 190), 0)).reason is Reason.AMBIGUOUS


def test_a_track_is_followed_and_found_again_after_a_jump(site):
    points = [site.point(45, 15 * step) for step in range(4)] + [site.point(225, 300)] * 5
    localizer = Localizer(site.map)
    estimates = [localizer.locate(site.group(point, 45, time_s=step)) for step, point in enumerate(points)]
    assert [estimate.state for estimate in estimates[:4]] == [State.SEARCHING] + [State.TRACKING] * 3
    assert all(estimate.fix for estimate in (*estimates[:4], estimates[-1]))
    assert all(error_m(e.fix, point) < 1 for e, point in zip(estimates, points, strict=True) if e.fix)


def test_independent_groups_and_groups_from_the_past_are_searched_for_afresh(site):
    group = site.group(site.point(0, 50), 0, time_s=5)
    for localizer, second in (
        (Localizer(site.map, independent=True), group),
        (Localizer(site.map), replace(group, stamp_ns=0)),
    ):
        assert localizer.locate(group).fix
        assert localizer.locate(second).state is State.SEARCHING


def test_the_covariance_includes_what_tilt_error_does_at_height(site):
    fix = Localizer(site.map).locate(site.group(site.point(0, 0), 0, height_m=500)).fix
    assert np.sqrt(np.diag(fix.covariance)[:2]) == pytest.approx(500 * np.radians(0.3), rel=0.15)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"attitude": None, "height": Height(20)}, Reason.TOO_LOW),
        ({"attitude": None, "height": Height(1e4)}, Reason.TOO_HIGH),
        ({"attitude": None, "views": ()}, Reason.NO_GROUND),
        ({"height": None, "attitude": Attitude(180, 0, 0)}, Reason.NO_GROUND),
        ({"height": Height(-3)}, Reason.TOO_LOW),
        ({"height": Height(20)}, Reason.TOO_LOW),
        ({"height": Height(1e6)}, Reason.TOO_HIGH),
        ({"views": ()}, Reason.NO_GROUND),
        ({"views": (View(NADIR, np.zeros((SIDE_PX, SIDE_PX, 3), np.uint8)),)}, Reason.NO_GROUND),
        ({"attitude": Attitude(180, 0, 0)}, Reason.NO_GROUND),
    ],
)
def test_every_no_fix_has_its_reason(site, change, reason):
    estimate = Localizer(site.map).locate(replace(site.group(site.point(0, 0), 0), **change))
    assert (estimate.fix, estimate.reason) == (None, reason)


@pytest.mark.parametrize("heading_deg", [6, 101, 185, 282])
def test_satfix_alone_lands_between_the_steps_of_the_search(site, heading_deg):
    point, localizer = site.point(heading_deg, 110), Localizer(site.map)
    localizer.locate(
        replace(site.group(point, heading_deg), attitude=Attitude(0, 0, heading_deg + 5), height=Height(168))
    )
    best = max((heat.proposals[0] for heat in localizer.pose.heats), key=lambda proposal: proposal.odds)
    assert np.linalg.norm(best.position_m - site.map.grid.to_grid(*point[::-1])) < 2.5
    assert abs(wrap_deg(best.heading_deg - heading_deg)) < 3
    assert best.odds > 2


def test_an_embedding_from_other_weights_is_refused(site):
    localizer = Localizer(site.map)
    embedding = localizer.embedder.embed(site.group(site.point(0, 0), 0), None)
    with pytest.raises(ModelError, match="same encoder"):
        localizer.retriever.retrieve(replace(embedding, model_hash="other"), None)
