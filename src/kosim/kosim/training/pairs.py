"""Training samples: a mosaic-like query, the map around it on another date, and how the two line up."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from kosim.arrays import Array
from kosim.geometry.attitude import ground_from_level
from kosim.training.appearance import change_camera, change_ground, smooth_noise
from kosim.training.places import RESOLUTION_M, Place

QUERY_PX, MAP_PX = 96, 128

_SHARES = {"collage": 0.33, "dated": 0.27, "single": 0.25, "town": 0.15}
_RESOLUTIONS_M = (0.8, 1.1, 6.0)  # Least, likeliest and most: real dates are too scarce to fill the coarse levels.
_HEADING_SIGMA_DEG, _SCALE_SIGMA = 3.5, 0.04  # About what the steps between retrieval's hypotheses leave.
_RUN = 4  # Samples in a row from one place and resolution, which makes them each other's hard negatives.


class Batch(NamedTuple):
    queries: Array
    """N x 4 x QUERY_PX x QUERY_PX."""
    maps: Array
    """N x 4 x MAP_PX x MAP_PX."""
    map_from_query: Array
    """N x 2 x 3, between pixel offsets from each image's middle."""


class PairSampler:
    """Draws batches from places. A batch depends only on the generator, so that training can resume exactly."""

    def __init__(self, places: Sequence[Place], augment: bool = True) -> None:
        self._places, self._augment = places, augment
        weights = np.sqrt([place.area_px for place in places])
        for kind, share in _SHARES.items():
            members = np.array([place.kind == kind for place in places])
            weights[members] *= share / max(weights[members].sum(), 1)
        self._chances = weights / weights.sum()

    def batch(self, rng: Generator, size: int) -> Batch:
        samples = []
        for index in range(size):
            if index % _RUN == 0:
                place = self._places[rng.choice(len(self._places), p=self._chances)]
                resolution_m = float(np.exp(rng.triangular(*np.log(_RESOLUTIONS_M))))
            samples.append(self._pair(rng, place, resolution_m))
        return Batch(*(np.stack(column).astype(np.float32) for column in zip(*samples, strict=True)))

    def _pair(self, rng: Generator, place: Place, resolution_m: float) -> tuple[Array, Array, Array]:
        level = int(np.clip(np.log2(resolution_m / RESOLUTION_M) + 0.25, 0, len(place.dates[0]) - 1))
        step = resolution_m / (RESOLUTION_M * 2**level)
        # A town's first date is its satellite's; its other two share a day.
        order = (
            np.array([0, rng.integers(1, 3)])
            if place.kind == "town"
            else np.resize(rng.permutation(len(place.dates)), 2)
        )
        map_source, query_source = (place.dates[date][level] for date in order)

        source_from_map = _somewhere(rng, map_source, step)
        turn = ground_from_level(rng.normal(0, _HEADING_SIGMA_DEG)) * np.exp(rng.normal(0, _SCALE_SIGMA))
        map_from_query = np.column_stack([turn, rng.uniform(-0.4, 0.4, 2) * (MAP_PX - QUERY_PX)])
        source_from_query = source_from_map @ np.vstack([map_from_query, [0, 0, 1]])
        # Relief and leaning trees move the ground by amounts that the network is not told.
        relief = smooth_noise(rng, QUERY_PX, int(rng.integers(2, 14)), 2) * rng.uniform(0, 0.9) * self._augment
        query, query_mask = _cut(query_source, source_from_query, QUERY_PX, relief)
        map_, map_mask = _cut(map_source, source_from_map, MAP_PX)

        if self._augment:
            if len(place.dates) == 1 or rng.random() < 0.15:
                query = change_ground(rng, query, _cut(map_source, _somewhere(rng, map_source, step), QUERY_PX)[0])
            if len(place.dates) == 1:
                map_ = change_ground(rng, map_, _cut(map_source, _somewhere(rng, map_source, step), MAP_PX)[0])
            query, map_ = change_camera(rng, query), change_camera(rng, map_)
            query_mask = query_mask * _footprint(rng)
        return _planes(query, query_mask), _planes(map_, map_mask), map_from_query


def _somewhere(rng: Generator, source: Array, step: float) -> Array:
    """From offsets in a randomly placed, turned and mirrored sample to the source's pixels."""
    size = np.array(source.shape[1::-1])
    margin = np.minimum(step * MAP_PX * 0.4, size * 0.4)
    for _ in range(20):
        column, row = rng.uniform(margin, size - margin)
        if source[int(row), int(column), 3]:
            break
    return np.column_stack([ground_from_level(rng.uniform(0, 360)) * (step, step * rng.choice([-1, 1])), (column, row)])


def _cut(source: Array, source_from_sample: Array, side: int, relief: Array | float = 0.0) -> tuple[Array, Array]:
    offsets = np.arange(side, dtype=np.float32) - (side - 1) / 2
    pixels = cv2.transform((np.dstack(np.meshgrid(offsets, offsets)) + relief).astype(np.float32), source_from_sample)
    image = cv2.remap(source, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR)
    return image[..., :3].astype(np.float32) / 255, image[..., 3] > 250


def _footprint(rng: Generator) -> Array:
    """A mask with corners missing, as between a rig's cameras."""
    mask = np.ones((QUERY_PX, QUERY_PX), np.uint8)
    for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
        corner = rng.choice([0, QUERY_PX], 2) + rng.normal(0, 8, 2)
        box = (tuple(corner), tuple(rng.uniform(30, 80, 2)), rng.uniform(0, 90))
        cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), 0)
    return mask


def _planes(image: Array, mask: Array) -> Array:
    return np.concatenate([np.moveaxis(image, -1, 0) * mask, mask[None]])
