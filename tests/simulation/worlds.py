"""Small worlds whose pictures can be predicted."""

import numpy as np

from kosim.geometry.camera import Camera, Lens
from kosim.geometry.geodesy import LocalGrid
from kosim.geometry.raster import Raster
from kosim.geometry.rig import load_rig
from kosim.simulation.draped import DrapedOrtho
from kosim.simulation.route import Route, Waypoint

GRID = LocalGrid(36.35, 127.38)
RUST = (200, 90, 30)
SMALL_RIG = {
    name: Camera(name, Lens.from_hfov(64, 48, 30), one.xyz_m, one.yaw_deg, one.pitch_deg, one.roll_deg)
    for name, one in load_rig().items()
}


def route_through(*points, speed_mps=15.0):
    return Route(waypoints=[Waypoint(east_m=e, north_m=n, height_m=h) for e, n, h in points], speed_mps=speed_mps)


def draped(rgb, resolution_m, terrain=None, centre=(0.0, 0.0), grid=GRID):
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255)]).astype(np.uint8)
    west, north = centre[0] - rgb.shape[1] * resolution_m / 2, centre[1] + rgb.shape[0] * resolution_m / 2
    return DrapedOrtho(grid, Raster(rgba, west, north, resolution_m), terrain)


def terrain_of(elevation, half_m=1000.0, resolution_m=4.0):
    steps = np.arange(-half_m, half_m, resolution_m) + resolution_m / 2
    east, north = np.meshgrid(steps, -steps)
    return Raster(elevation(east, north).astype(np.float32), -half_m, half_m, resolution_m)


def rusty_slope():
    """Rust-coloured ground with some grain, at an elevation of 80 m, rising 1 in 10 to the east."""
    grain = np.random.default_rng(0).integers(-25, 25, (200, 200, 1))
    return draped(grain + RUST, 10.0, terrain_of(lambda east, _: 80 + 0.1 * east, resolution_m=20.0))


def pixel_of(point_enu, camera, position_enu, attitude):
    """Where the core's camera model puts a point, for a vehicle near the grid's origin."""
    east, north, up = np.subtract(point_enu, position_enu)
    in_body = attitude.ned_from_body.T @ (north, east, -up) - camera.xyz_m
    return camera.lens.project((camera.body_from_optical.T @ in_body)[None])[0]


def centroid(weights):
    rows, columns = np.indices(weights.shape)
    return np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()
