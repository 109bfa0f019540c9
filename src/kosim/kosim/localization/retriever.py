"""The second stage: the gallery patches most like a group's mosaic.

The gallery has a patch at every descriptor cell of every level. A patch's descriptor is the grid of cells around it,
each a part, so scoring them all is one correlation, and overlapping patches share their storage.
"""

from itertools import product

import cv2
import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter

from kosim.arrays import Array
from kosim.geometry.raster import Raster
from kosim.inference.encoder import INT8_SCALE
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Candidate, Candidates, Embedding, Prior, Queries
from kosim.localization.settings import LocalizerSettings
from kosim.localization.tracker import predict

_SEPARATION_CELLS = 2  # Alignment reaches this far, so a peak that near a higher one is the same place.
_TRACKING_SIGMAS, _TRACKING_MARGIN_CELLS = 4.0, 3
_TRACKING_TOP_K = 4  # The prediction's surroundings hold few distinct places.
# A higher hypothesis has more parts, and so scores more on any ground of the right kind. On validation ground this
# power of the height evens that out.
_SIZE_BIAS = 0.55
# Of two dozen hypotheses, some always fit by chance. Each step from the sensors' own costs this share of the score,
# up to a limit, so that a sensor that is far off costs little more than one that is a little off.
_STEP_COST, _MOST_STEPS = 0.12, 1.5
# Taking half of the neighbours from each part keeps ground of the right kind from crowding out the right place.
_SHARPENING, _NEIGHBOURS_SIGMA_CELLS = 0.5, 1.5
_AVERAGED_CELLS = 256  # Each way: enough for a mean, without reading a large map whole.
_TILE_CELLS, _TILES_AT_ONCE = 64, 16


class Retriever:
    def __init__(self, features: MapFeatures, settings: LocalizerSettings) -> None:
        self._features, self._settings = features, settings
        self._averages, self._mapped_km2 = zip(*map(_survey, features.descriptors), strict=True)

    def retrieve(self, embedding: Embedding, prior: Prior | None) -> Candidates:
        self._features.check_model(embedding.model_hash)
        prediction = predict(prior, embedding.stamp_ns, self._settings.tracking)
        queries = embedding.queries
        if queries is None:
            return Candidates(embedding.stamp_ns, prediction is None, 0.0, ())
        gallery = self._features.descriptors[queries.level]
        first, last = np.zeros(2, int), np.array(gallery.values.shape[1::-1])
        count = self._settings.search.top_k
        if prediction:
            middles = gallery.to_pixel(prediction.motion[:2] - queries.poses[:, 2:])
            reach = _TRACKING_SIGMAS * prediction.sigma_m / gallery.resolution_m + _TRACKING_MARGIN_CELLS
            first = np.maximum(first, np.floor(middles.min(axis=0) - reach).astype(int))
            last = np.minimum(last, np.ceil(middles.max(axis=0) + reach).astype(int) + 1)
            count = min(count, _TRACKING_TOP_K)
        average = self._averages[queries.level]
        patches = _best_patches(gallery, average, queries, first, last, count) if (last > first).all() else ()
        block_km2 = float(np.maximum(last - first, 0).prod()) * gallery.resolution_m**2 / 1e6
        breadth_km2 = min(block_km2, self._mapped_km2[queries.level]) * len(queries.poses)
        return Candidates(embedding.stamp_ns, prediction is None, breadth_km2, patches)


def _survey(gallery: Raster) -> tuple[Array, float]:
    """The average cell, and the area in km² that has any."""
    step = 1 + max(gallery.values.shape[:2]) // _AVERAGED_CELLS
    cells = gallery.values[::step, ::step]
    mapped = int(np.any(cells, axis=-1).sum())
    average = cells.sum(axis=(0, 1), dtype=np.float32) / np.float32(mapped or 1)
    return average, mapped * (step * gallery.resolution_m) ** 2 / 1e6


def _best_patches(
    gallery: Raster, average: Array, queries: Queries, first: Array, last: Array, count: int
) -> tuple[Candidate, ...]:
    """Among the patches whose middles lie in a block of (column, row) cells."""
    size = np.array(queries.descriptors.shape[2:0:-1])
    corner = first - size // 2
    scores, winners = correlate(gallery, average, _comparable(queries), corner, last - first)
    neighbourhood = np.ones((2 * _SEPARATION_CELLS + 1,) * 2, np.uint8)
    rows, columns = np.nonzero((scores == cv2.dilate(scores, neighbourhood)) & (scores > 1e-3))
    patches = []
    for index in np.argsort(-scores[rows, columns], kind="stable")[:count]:
        row, column = rows[index], columns[index]
        heading_deg, height_m, *to_body_m = queries.poses[winners[row, column]].tolist()
        east_m, north_m = (gallery.to_position(corner + np.array([column, row]) + (size - 1) / 2) + to_body_m).tolist()
        patches.append(Candidate(east_m, north_m, heading_deg, height_m, queries.level, float(scores[row, column])))
    return tuple(patches)


def _comparable(queries: Queries) -> Array:
    """The descriptors, sharpened, and scaled so that their scores can be ranked together."""
    vectors = queries.descriptors.astype(np.float32)
    heights_m, steps = queries.poses[:, 1], np.minimum(queries.steps, _MOST_STEPS)
    weights = (heights_m / np.median(heights_m)) ** -_SIZE_BIAS * np.exp(-_STEP_COST * steps)
    weights /= np.sqrt(np.einsum("nhwc,nhwc->n", vectors, vectors)) * INT8_SCALE + 1e-6
    vectors -= _SHARPENING * gaussian_filter(vectors, _NEIGHBOURS_SIGMA_CELLS, mode="constant", axes=(1, 2))
    return vectors * weights.astype(np.float32)[:, None, None, None]


def correlate(gallery: Raster, average: Array, descriptors: Array, corner: Array, places: Array) -> tuple[Array, Array]:
    """The best score of any descriptor at each place, and which one had it.

    Scores are relative to a patch of `average` cells. `places` counts the columns and rows at which a descriptor's
    first cell is put, starting from `corner`. The gallery is taken in tiles, so memory does not grow with the map
    beyond the result.
    """
    size = np.array(descriptors.shape[2:0:-1])
    tile = np.minimum(places + size - 1, np.maximum(_TILE_CELLS, 2 * size))
    shape = [fft.next_fast_len(int(side), real=True) for side in tile[::-1]]
    step = np.array(shape[::-1]) - size + 1
    spectra = np.ascontiguousarray(fft.rfft2(descriptors.transpose(1, 2, 3, 0), shape, axes=(0, 1)).conj())

    scores, winners = np.empty(places[::-1], np.float32), np.empty(places[::-1], np.int16)
    starts = list(product(range(0, places[0], step[0]), range(0, places[1], step[1])))
    for batch in (starts[index : index + _TILES_AT_ONCE] for index in range(0, len(starts), _TILES_AT_ONCE)):
        tiles = np.stack([gallery.window(x, y, shape[1], shape[0]) for x, y in corner + np.array(batch)], axis=2)
        products = fft.rfft2((tiles - average) * tiles.any(axis=-1, keepdims=True), axes=(0, 1)) @ spectra
        surfaces = fft.irfft2(products, shape, axes=(0, 1), overwrite_x=True)
        for index, (column, row) in enumerate(batch):
            block = np.s_[row : row + step[1], column : column + step[0]]
            surface = surfaces[: scores[block].shape[0], : scores[block].shape[1], index]
            winners[block] = surface.argmax(axis=-1)
            scores[block] = np.take_along_axis(surface, winners[block][..., None], -1)[..., 0]
    return scores, winners
