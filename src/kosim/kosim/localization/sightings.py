"""The feature correlation over squares of map, summed up over all hypotheses for each point that the views may show."""

import math
from dataclasses import dataclass

import numpy as np

from kosim.arrays import Array
from kosim.inference.encoder import INT8_SCALE
from kosim.localization.correlation import Correlator
from kosim.localization.gallery import Galleries, Gallery
from kosim.localization.messages import Queries
from kosim.localization.north_up import FLIP
from kosim.localization.retriever import comparable

HEADING, TO_BODY, HEIGHT, SLANT, STEPS = np.s_[0:2], np.s_[2:4], 4, 5, 6
"""The columns of a pose that can be averaged. The first two are vectors, east and north."""

# The layers are the descriptors' correlation and the dense features', plain and whitened. The gains give wrong ground a
# spread of about one in each, and the weights are those that best rank validation candidates.
_GAINS = np.array([3.0, 1.5, 1.0], np.float32)
_WEIGHTS = np.array([0.3, 0.4, 0.3], np.float32)
# Hypotheses one step from the best score nearly as well, and their weighted mean lies between the steps. The weight
# falls by so many e-folds over the best's whole score: the sharpest that costs nothing on validation tours.
_FOLDS = 4.0
_NEXT_DEG, _NEXT_LOG_HEIGHT = 19.0, 0.19


@dataclass(frozen=True)
class Sightings:
    """For N squares of points, flattened row by row: what follows if the queries' anchor shows that point."""

    points_m: Array
    """N x P x 2."""
    scores: Array
    """N x P x 4: the best hypothesis's score, then its score in each layer."""
    winners: Array
    """N x P: that hypothesis's query, plus the number of queries for each level after the first."""
    best: Array
    """N x P x 7: its pose."""
    mean: Array
    """The same, weighted over it and the hypotheses next to it."""


class Sighter:
    """Correlates one group's queries with any squares. Whitening works on tiles of about so many descriptor cells."""

    def __init__(self, queries: Queries, tile_cells: int) -> None:
        self._levels, places = queries.levels, np.array([tile_cells, tile_cells])
        self._coarse = Correlator(comparable(queries), places + 2)
        self._dense = Correlator(_unit_about_the_mean(queries.features), 2 * places + 1)
        poses = np.concatenate([queries.poses_at(level) for level in queries.levels])
        heading_deg, height_m, _, _, slant_deg = poses.T
        turn, steps = np.radians(heading_deg), np.resize(queries.steps, len(poses))
        self._poses = np.column_stack([np.sin(turn), np.cos(turn), poses[:, 2:4], height_m, slant_deg, steps])
        beside = np.cos(turn - turn[:, None]) > math.cos(math.radians(_NEXT_DEG))
        beside &= (np.abs(np.log(height_m / height_m[:, None])) < _NEXT_LOG_HEIGHT) & (slant_deg == slant_deg[:, None])
        self._next = np.argsort(~beside, axis=1, kind="stable")[:, : beside.sum(axis=1).max()]
        self._is_next = np.take_along_axis(beside, self._next, 1)

    def sight(self, galleries: Galleries, middles_m: Array, side_m: float, points: int) -> Sightings:
        """Over squares with so many points each way."""
        offsets_m = ((np.arange(points) + 0.5) / points - 0.5) * side_m
        layers = np.concatenate([self._layers(galleries[level], middles_m, offsets_m) for level in self._levels], -1)
        layers = layers.reshape(len(layers), len(middles_m), points**2, -1)
        totals = np.tensordot(_GAINS * _WEIGHTS, layers, 1)
        winners = totals.argmax(axis=-1)
        top = np.take_along_axis(totals, winners[..., None], -1)
        parts = np.take_along_axis(layers, winners[None, ..., None], -1)[..., 0]
        beside = self._next[winners]
        weights = np.exp((np.take_along_axis(totals, beside, -1) - top) * _FOLDS / np.maximum(top, 0.5))
        weights *= self._is_next[winners]
        return Sightings(
            points_m=middles_m[:, None] + np.dstack(np.meshgrid(offsets_m, offsets_m)).reshape(-1, 2) * FLIP,
            scores=np.concatenate([top, np.moveaxis(parts, 0, -1) * _GAINS], axis=-1),
            winners=winners,
            best=self._poses[winners],
            mean=np.einsum("npk,npkc->npc", weights / weights.sum(axis=-1, keepdims=True), self._poses[beside]),
        )

    def _layers(self, gallery: Gallery, middles_m: Array, offsets_m: Array) -> Array:
        """Layers x N x rows x columns x queries."""
        layers = []
        for correlator, window, fineness in (
            (self._coarse, gallery.descriptor_window, 1),
            (self._dense, gallery.feature_window, 2),
        ):
            middles = gallery.descriptors.to_pixel(middles_m) + 0.5
            places = (middles[..., None] + offsets_m / gallery.cell_m) * fineness
            firsts = np.floor(places[..., 0] + 1e-6).astype(int)
            count = math.ceil(np.ptp(places[0, 0]) - 1e-6) + 2
            volumes = correlator.volumes(window, firsts, count, whiten=correlator is self._dense)
            across, down = _cubic(places - firsts[..., None], count).swapaxes(0, 1)
            volumes = (down @ volumes.reshape(*volumes.shape[:3], -1)).reshape(len(volumes), *down.shape, -1)
            layers.append(across[:, None] @ volumes)
        return np.concatenate(layers)


def _cubic(places: Array, count: int) -> Array:
    """The weight of each of `count` samples in the value at each place, by Catmull-Rom."""
    distance = np.abs(places[..., None] - np.arange(count))
    near, far = (1.5 * distance - 2.5) * distance**2 + 1, ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    weights = np.where(distance < 1, near, far * (distance < 2))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(np.float32)


def _unit_about_the_mean(features: Array) -> Array:
    vectors, seen = features.astype(np.float32), features.any(axis=-1, keepdims=True)
    vectors -= seen * (vectors.sum(axis=(1, 2), keepdims=True) / np.maximum(seen.sum(axis=(1, 2), keepdims=True), 1))
    lengths = np.sqrt(np.einsum("nhwc,nhwc->n", vectors, vectors)) * INT8_SCALE + 1e-6
    return vectors / lengths[:, None, None, None]
