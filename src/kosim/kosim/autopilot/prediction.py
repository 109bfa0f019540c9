"""A fix carried forward to the moment of sending, and the noise to declare for it."""

import math
from dataclasses import dataclass

import numpy as np

from kosim.arrays import Array
from kosim.autopilot.settings import AutopilotSettings
from kosim.flightlog.estimates import Fix
from kosim.geometry.covariance import major_sigma
from kosim.geometry.geodesy import EARTH


@dataclass(frozen=True)
class Velocity:
    """The track's, after the group of this stamp."""

    stamp_ns: int
    east_north_m_s: Array
    covariance: Array


@dataclass(frozen=True)
class CorrelatedError:
    sigma: float
    correlation_s: float

    def white_sigma(self, interval_s: float) -> float:
        """What to tell a filter that takes samples this far apart for independent.

        The mean of a long run of such samples has (1 + r) / (1 - r) times the variance that the filter expects, where
        r = exp(-interval / correlation). Declaring that much more leaves the filter no surer than it should be.
        """
        return self.sigma / math.sqrt(math.tanh(interval_s / (2 * self.correlation_s)))


@dataclass(frozen=True)
class Prediction:
    """Each error is along its least certain direction, since an autopilot takes one figure for both axes."""

    stamp_ns: int
    lat_deg: float
    lon_deg: float
    east_north_m_s: Array
    exposure_ns: int
    exposure_heading_deg: float
    fix_error_m: CorrelatedError
    drift_m: CorrelatedError
    """What carrying the fix forward adds."""
    speed_error_m_s: CorrelatedError
    heading_error_deg: CorrelatedError

    @property
    def sigma_m(self) -> float:
        return math.hypot(self.fix_error_m.sigma, self.drift_m.sigma)

    def white_sigma_m(self, interval_s: float) -> float:
        return math.hypot(self.fix_error_m.white_sigma(interval_s), self.drift_m.white_sigma(interval_s))

    def sigmas_from(self, other: "Prediction") -> float:
        """The distance between the two, in standard deviations of it."""
        _, _, distance_m = EARTH.inv(self.lon_deg, self.lat_deg, other.lon_deg, other.lat_deg)
        return distance_m / math.hypot(self.sigma_m, other.sigma_m)


def predict(fix: Fix, velocity: Velocity, stamp_ns: int, settings: AutopilotSettings) -> Prediction:
    """At constant velocity. `velocity` has the stamp of the fix."""
    age_s = (stamp_ns - velocity.stamp_ns) / 1e9
    east_m, north_m = velocity.east_north_m_s * age_s
    bearing_deg = math.degrees(math.atan2(east_m, north_m))
    lon_deg, lat_deg, _ = EARTH.fwd(fix.lon_deg, fix.lat_deg, bearing_deg, math.hypot(east_m, north_m))
    speed_sigma_m_s, gained_m_s = major_sigma(velocity.covariance), settings.acceleration_sigma_m_s2 * age_s
    # A fix is carried for at most `max_age_s`. An error held that long weighs as one correlated over half of it.
    drift_s = settings.max_age_s / 2
    return Prediction(
        stamp_ns,
        lat_deg,
        lon_deg,
        velocity.east_north_m_s,
        velocity.stamp_ns,
        fix.heading_deg,
        fix_error_m=CorrelatedError(major_sigma(fix.covariance[:2, :2]), settings.correlation_s),
        drift_m=CorrelatedError(abs(age_s) * math.hypot(speed_sigma_m_s, gained_m_s / 2), drift_s),
        speed_error_m_s=CorrelatedError(math.hypot(speed_sigma_m_s, gained_m_s), drift_s),
        heading_error_deg=CorrelatedError(math.sqrt(fix.covariance[2, 2]), settings.correlation_s),
    )


def is_predictable(fix: Fix, velocity: Velocity) -> bool:
    """Whether every number is one that an autopilot may be given."""
    matrices = fix.covariance[:2, :2], fix.covariance[2:3, 2:3], velocity.covariance
    numbers = [fix.lon_deg, fix.heading_deg, *velocity.east_north_m_s]
    finite = all(np.isfinite(values).all() for values in (numbers, *matrices))
    return finite and abs(fix.lat_deg) <= 90 and all((np.diag(matrix) > 0).all() for matrix in matrices)
