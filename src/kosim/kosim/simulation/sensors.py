"""Turns a simulator's exact state into what real sensors would report, with the truth kept apart."""

import math
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from kosim.arrays import Array
from kosim.flightlog.groups import Datum, Height, View, ViewGroup
from kosim.flightlog.truth import TruthPose
from kosim.geometry.attitude import Attitude, bearing_deg
from kosim.geometry.geodesy import LocalGrid
from kosim.settings import Settings

# How long the errors of roll, pitch, compass and height last. A filter's errors wander: they do not average away.
_CORRELATION_S = np.array([15.0, 15.0, 60.0, 30.0])
_WHITE_SHARE = 0.15


class SensorNoise(Settings):
    compass_deg: float = Field(default=3.0, ge=0)
    """One standard deviation of the heading's error."""
    tilt_deg: float = Field(default=0.3, ge=0)
    """One standard deviation of the errors of roll and of pitch."""
    height_share: float = Field(default=0.02, ge=0, le=0.5)
    """One standard deviation of the height's error, as a share of the height."""


@dataclass(frozen=True)
class Capture:
    group: ViewGroup
    """All that the localizer may see."""
    truth: TruthPose


@dataclass(frozen=True)
class ExactState:
    stamp_ns: int
    position_enu_m: Array
    grid_attitude: Attitude
    """With the heading from the grid's north, as a simulator has it."""
    range_m: float | None
    """To the ground along the body's down axis; None when out of reach."""

    def attitude(self, grid: LocalGrid) -> Attitude:
        heading_deg = (self.grid_attitude.heading_deg or 0.0) + grid.convergence_deg(self.position_enu_m)
        return replace(self.grid_attitude, heading_deg=bearing_deg(heading_deg))


class Sensors:
    def __init__(self, noise: SensorNoise, seed: int) -> None:
        self._noise, self._rng = noise, np.random.default_rng(seed)
        self._wander, self._stamp_ns = np.zeros(4), -math.inf

    def capture(self, grid: LocalGrid, state: ExactState, views: tuple[View, ...]) -> Capture:
        exact, noise = state.attitude(grid), self._noise
        roll, pitch, compass, scale = self._errors(state.stamp_ns).tolist()
        attitude = Attitude(
            exact.roll_deg + noise.tilt_deg * roll,
            exact.pitch_deg + noise.tilt_deg * pitch,
            bearing_deg((exact.heading_deg or 0.0) + noise.compass_deg * compass),
        )
        height = None
        if state.range_m is not None:
            height_m = state.range_m * float(exact.level_from_body[2, 2]) * math.exp(noise.height_share * scale)
            height = Height(height_m, Datum.GROUND, (noise.height_share * height_m) ** 2 or None)
        place, altitude_m = grid.to_geo(state.position_enu_m), float(state.position_enu_m[2])
        truth = TruthPose(state.stamp_ns, *place, exact.heading_deg, altitude_m, exact.roll_deg, exact.pitch_deg)
        return Capture(ViewGroup(state.stamp_ns, views, attitude, height), truth)

    def _errors(self, stamp_ns: int) -> Array:
        """Four errors of unit variance, whatever the rate at which they are asked for."""
        kept = np.exp(-abs(stamp_ns - self._stamp_ns) / 1e9 / _CORRELATION_S)
        self._wander = kept * self._wander + np.sqrt(1 - kept**2) * self._rng.standard_normal(4)
        self._stamp_ns = stamp_ns
        return math.sqrt(1 - _WHITE_SHARE**2) * self._wander + _WHITE_SHARE * self._rng.standard_normal(4)
