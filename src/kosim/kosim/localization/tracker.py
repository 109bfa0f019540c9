"""The filtered track, and what it predicts of the next group."""

from dataclasses import dataclass, replace

import numpy as np

from kosim.arrays import Array
from kosim.geometry.attitude import Attitude, wrap_deg
from kosim.geometry.covariance import major_sigma
from kosim.localization.messages import Embedding, Prior
from kosim.localization.settings import TrackingSettings

_START_SPEED_SIGMA_M_S = 15.0  # Two sigma is the fastest flight supported.
_JUMP_CHI2 = 25.0  # Five sigma: a fix that far from the prediction starts the track afresh.


@dataclass(frozen=True)
class Prediction:
    motion: Array
    covariance: Array
    elapsed_s: float

    @property
    def sigma_m(self) -> float:
        """Along the least certain direction."""
        return major_sigma(self.covariance[:2, :2])


def predict(prior: Prior | None, stamp_ns: int, settings: TrackingSettings) -> Prediction | None:
    """Constant-velocity motion to a stamp. None when lost, when the prior is stale, or when time has gone back."""
    if prior is None or not prior.tracking:
        return None
    dt = (stamp_ns - prior.stamp_ns) / 1e9
    if not 0 <= dt <= settings.max_gap_s:
        return None
    step = np.kron([[1, dt], [0, 1]], np.eye(2))
    noise = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2)) * settings.acceleration_sigma_m_s2**2
    return Prediction(step @ prior.motion, step @ prior.motion_covariance @ step.T + noise, dt)


def expected_heading_deg(prior: Prior, attitude: Attitude | None) -> float:
    if attitude is None or attitude.heading_deg is None or prior.compass_offset_deg is None:
        return prior.heading_deg
    return attitude.heading_deg + prior.compass_offset_deg


class Tracker:
    """A Kalman filter over the fixes. It steers the search and feeds odometry, but never alters a fix."""

    def __init__(self, settings: TrackingSettings) -> None:
        self._settings = settings
        self.prior = Prior(0, False, 0, np.zeros(4), np.eye(4), 0.0, None, 1.0)

    def predict(self, stamp_ns: int) -> Prediction | None:
        return predict(self.prior, stamp_ns, self._settings)

    def hit(
        self, embedding: Embedding, position_m: Array, covariance: Array, heading_deg: float, height_m: float
    ) -> None:
        motion = np.array([*position_m, 0.0, 0.0])
        spread = np.eye(4) * _START_SPEED_SIGMA_M_S**2
        spread[:2, :2] = covariance
        if prediction := self.predict(embedding.stamp_ns):
            innovation = position_m - prediction.motion[:2]
            weight = np.linalg.inv(prediction.covariance[:2, :2] + covariance)
            if innovation @ weight @ innovation < _JUMP_CHI2:
                gain = prediction.covariance[:, :2] @ weight
                motion = prediction.motion + gain @ innovation
                spread = prediction.covariance - gain @ prediction.covariance[:2]
                # Tilt and map errors last from fix to fix, so the track is never surer of its position than one fix.
                shortfall_m2 = np.linalg.eigvalsh(covariance)[0] - np.linalg.eigvalsh(spread[:2, :2])[0]
                spread[:2, :2] += np.eye(2) * max(shortfall_m2, 0)
        compass_deg = embedding.attitude.heading_deg if embedding.attitude else None
        offset_deg = None if compass_deg is None else wrap_deg(heading_deg - compass_deg)
        ratio = height_m / (embedding.height_m or height_m)
        self.prior = Prior(embedding.stamp_ns, True, 0, motion, (spread + spread.T) / 2, heading_deg, offset_deg, ratio)

    def miss(self, embedding: Embedding) -> None:
        prediction = self.predict(embedding.stamp_ns)
        self.prior = replace(self.prior, stamp_ns=embedding.stamp_ns, misses=self.prior.misses + 1, tracking=False)
        if prediction and self.prior.misses < self._settings.max_misses:
            self.prior = replace(
                self.prior,
                tracking=True,
                motion=prediction.motion,
                motion_covariance=prediction.covariance,
                heading_deg=expected_heading_deg(self.prior, embedding.attitude) % 360,
            )
