"""What the other views of a clip say of each view. SatFix's own backbone shares this between views by attention."""

import math

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.localization.sightings import TO_BODY, Sightings

_NEAR = np.ones((5, 5), np.uint8)  # Neighbouring views aim within about two points of each other.


def agreement(scores: Array) -> Array:
    """For T views' scores on one square of points: the other views' mean best score near each point."""
    side = math.isqrt(scores.shape[1])
    near = np.stack([cv2.dilate(one.reshape(side, side), _NEAR).ravel() for one in scores])
    return (near.sum(axis=0) - near) / (len(scores) - 1)


def steady_to_body_m(sightings: Sightings) -> Array:
    """Each view's way from what it sees to the body, if that turns and grows at a steady rate through the clip."""
    strongest = sightings.scores[..., 0].argmax(axis=1)
    logs = np.log(sightings.mean[np.arange(len(strongest)), strongest, TO_BODY] @ (1, 1j) + 1e-3)
    ways = np.exp(_line(logs.real) + 1j * _line(logs.imag))
    return np.column_stack([ways.real, ways.imag])


def _line(angles: Array) -> Array:
    """A straight line through values that wrap as angles do. Medians keep a view that is wrong from bending it."""

    def wrapped(values: Array) -> Array:
        return np.angle(np.exp(1j * values))

    steps = np.arange(len(angles))
    rough = np.median(wrapped(np.diff(angles))) * steps
    rough += np.angle(np.exp(1j * (angles - rough)).sum())
    rest = wrapped(angles - rough)
    first, second = np.triu_indices(len(angles), 1)
    slope = np.median((rest[second] - rest[first]) / (second - first))
    line = rough + slope * steps + np.median(rest - slope * steps)
    return line + 2 * math.pi * np.rint(np.median(angles - line) / (2 * math.pi))
