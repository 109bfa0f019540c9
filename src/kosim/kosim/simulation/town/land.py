"""The land before anything is built on it: a river, and wooded hills that keep clear of it."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import cKDTree

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.simulation.town.noise import Noise
from kosim.simulation.town.polygons import to_xy

_RESOLUTION_M = 8.0
_RIVER_ELEVATION_M = 45.0
_HILL_HEIGHT_M = 70.0
FLOODPLAIN_M = 24.0


class Land:
    def __init__(self, rng: np.random.Generator, size_m: float) -> None:
        self.size_m = size_m
        self.noise = noise = Noise(rng)

        along = np.arange(-0.8 * size_m, 0.8 * size_m, 10.0)
        across = np.full_like(along, rng.uniform(-0.2, 0.2) * size_m)
        for wavelength_m, swing_m in ((2300, 170), (950, 65), (380, 12)):
            phase = 2 * np.pi * (along / (wavelength_m * rng.uniform(0.8, 1.25)) + rng.random())
            across = across + swing_m * rng.uniform(0.5, 1.1) * np.sin(phase)
        self.river = (along + 1j * across) * np.exp(2j * np.pi * rng.random())
        self.river_half_width_m = rng.uniform(16, 28)

        count = int(np.ceil(size_m / _RESOLUTION_M / 2)) * 2
        corner_m = count * _RESOLUTION_M / 2
        steps = (np.arange(count) + 0.5) * _RESOLUTION_M - corner_m
        points = steps[None, :] - 1j * steps[:, None]
        bank_m = cKDTree(to_xy(self.river)).query(to_xy(points))[0] - self.river_half_width_m
        # The launch point lies in the open, and the hills stand back from the river.
        relief = noise.at(points, 620, 0) + 0.35 * noise.at(points, 210, 1) + 0.08 * noise.at(points, 55, 2)
        relief -= 2.5 * np.exp(-((bank_m / 130) ** 2)) + 1.5 * np.exp(-((np.abs(points) / 220) ** 2))
        relief -= np.quantile(relief, 1 - rng.uniform(0.22, 0.36))
        hills_m = _HILL_HEIGHT_M * np.tanh(np.maximum(relief, 0) * 0.55)
        plain_m = np.clip((bank_m - FLOODPLAIN_M) / 300, 0, 1) * (7 + 2 * noise.at(points, 400, 3))
        elevation_m = gaussian_filter(_RIVER_ELEVATION_M + hills_m + plain_m, 2.0, mode="nearest")

        self.terrain, self._bank_m, self._relief = (
            Raster(values.astype(np.float32), -corner_m, corner_m, _RESOLUTION_M)
            for values in (elevation_m, bank_m, relief)
        )

    def bank_m(self, points: object) -> Array:
        """The distance from the water's edge, negative in the river."""
        return self._bank_m.sample(to_xy(points))

    def woodedness(self, points: object) -> Array:
        """Positive in the forest, and about 1 on a hilltop."""
        return self._relief.sample(to_xy(points))

    def is_open(self, points: object) -> Array:
        """Whether each point may be built on or farmed."""
        return (self.bank_m(points) > FLOODPLAIN_M) & (self.woodedness(points) < 0.05)

    def bend(self, points: object) -> Array:
        """A smooth distortion of the plan, so that no street is quite straight and no two are quite parallel."""
        plan = np.asarray(points)
        phases = np.angle(self.river[[0, 7, -7, -1]]) * 1000
        east = 17 * np.sin(plan.imag / 150 + phases[0]) + 9 * np.sin((plan.real + plan.imag) / 170 + phases[1])
        north = 17 * np.sin(plan.real / 165 + phases[2]) + 9 * np.sin((plan.real - plan.imag) / 140 + phases[3])
        return plan + east + 1j * north
