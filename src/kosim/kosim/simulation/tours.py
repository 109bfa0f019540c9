"""Tours as in SatFix's University-Metric: a camera that circles a site and looks at it, on a descending spiral."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from kosim.arrays import Array
from kosim.geometry.attitude import Attitude, bearing_deg
from kosim.geometry.camera import Camera, Lens
from kosim.simulation.world import World

FRAMES, _TURNS = 54, 3
CROP_M = 630.0
"""The side of the square of map around a site."""

_HEIGHTS_M = (260.0, 120.0)
_SLANTS_DEG, _HFOVS_DEG = (41.0, 49.0), (45.0, 55.0)  # A tour has one of each. The widest circle just fits the crop.
_WOBBLE_DEG = 1.0


@dataclass(frozen=True)
class Frame:
    camera: Camera
    position_m: Array
    """East and north on the world's grid."""
    height_m: float
    """Above the site."""
    attitude: Attitude


@dataclass(frozen=True)
class Tour:
    site_m: Array
    frames: tuple[Frame, ...]

    @classmethod
    def around(
        cls,
        site_m: Array,
        rng: Generator,
        side_px: int = 512,
        slant_deg: float | None = None,
        hfov_deg: float | None = None,
    ) -> "Tour":
        slant_deg = rng.uniform(*_SLANTS_DEG) if slant_deg is None else slant_deg
        lens = Lens.from_hfov(side_px, side_px, hfov_deg or rng.uniform(*_HFOVS_DEG))
        camera = Camera("tour", lens, (0.0, 0.0, 0.0), 0.0, slant_deg - 90, 0.0)
        headings_deg = rng.uniform(0, 360) + rng.choice([-1, 1]) * np.arange(FRAMES) * 360 * _TURNS / FRAMES
        frames = []
        for heading_deg, height_m in zip(headings_deg, np.linspace(*_HEIGHTS_M, FRAMES).tolist(), strict=True):
            ahead = np.array([math.sin(math.radians(heading_deg)), math.cos(math.radians(heading_deg))])
            roll_deg, pitch_deg, yaw_deg = rng.normal(0, _WOBBLE_DEG, 3).tolist()
            attitude = Attitude(roll_deg, pitch_deg, bearing_deg(heading_deg + yaw_deg))
            frames.append(
                Frame(camera, site_m - ahead * height_m * math.tan(math.radians(slant_deg)), height_m, attitude)
            )
        return cls(site_m, tuple(frames))

    def photograph(self, world: World, frame: Frame) -> Array:
        elevation_m = float(world.ground_m(self.site_m)) + frame.height_m
        return world.render(frame.camera, np.array([*frame.position_m, elevation_m]), frame.attitude)
