"""Deciding whether the best alignment is a fix, and how far it can be trusted."""

import math
from collections.abc import Sequence

import numpy as np

from kosim.arrays import Array
from kosim.flightlog.estimates import Reason
from kosim.geometry.attitude import wrap_deg
from kosim.localization.alignment import Alignment
from kosim.localization.settings import SensorSettings

MIN_EVIDENCE = 8.0
MAX_RIVAL_SHARE = 0.6
MAX_SIGMA_M = 10.0
_CORRELATED_PARTS = 2.0


def same_place(one: Alignment, other: Alignment) -> bool:
    near = np.linalg.norm(one.position_m - other.position_m) < 15.0 + 0.03 * one.height_m
    return bool(near) and abs(wrap_deg(one.heading_deg - other.heading_deg)) < 15.0


def objection(ranked: Sequence[Alignment]) -> Reason | None:
    if not ranked or ranked[0].evidence < MIN_EVIDENCE:
        return Reason.NO_MATCH
    best = ranked[0]
    if any(rival.evidence > MAX_RIVAL_SHARE * best.evidence for rival in ranked[1:] if not same_place(best, rival)):
        return Reason.AMBIGUOUS
    if np.linalg.eigvalsh(best.covariance[:2, :2])[-1] * _CORRELATED_PARTS > MAX_SIGMA_M**2:
        return Reason.IMPRECISE
    return None


def covariance(alignment: Alignment, sensors: SensorSettings, map_accuracy_m: float) -> Array:
    unseen_m2 = (alignment.height_m * math.radians(sensors.tilt_sigma_deg)) ** 2 + map_accuracy_m**2
    return alignment.covariance * _CORRELATED_PARTS + np.diag([unseen_m2, unseen_m2, 0.0, 0.0])
