"""Squares of map as SatFix takes them: the map's cells, the view's tokens, and the correlation as evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kosim.arrays import Array
from kosim.inference.encoder import INT8_SCALE
from kosim.inference.satfix import CLIP_CHANNELS, EVIDENCE_CHANNELS, TOKENS, Inputs
from kosim.localization.gallery import Galleries
from kosim.localization.messages import Candidate, Queries
from kosim.localization.north_up import FLIP
from kosim.localization.sightings import HEADING, STEPS, TO_BODY, Sighter, Sightings
from kosim.localization.trend import agreement, steady_to_body_m

FLIGHT_CELLS = 8
"""The side of a candidate's crop, in descriptor cells: as far as alignment would reach from it, twice over."""

CLIP_CELLS = 64
"""The side of the map's grid for raw views, whatever the crop's size. The heat map is then the paper's 128."""

_CLIP_TILE_CELLS = 14
# These bring the network's inputs to about one.
_SCORE_UNIT, _NEAR_CELLS, _FAR_CELLS = 3.0, 4.0, 32.0


@dataclass(frozen=True)
class Crops:
    """N north-up squares, each with one view. A heat map has twice the rows and columns of the map's grid."""

    middles_m: Array
    side_m: float
    inputs: Inputs
    sightings: Sightings
    sources: Array
    """N x rows x columns: the sighting that puts the body in each heat cell, or -1."""

    def to_position(self, cells: Array) -> Array:
        """From N x K x (column, row), in heat cells from each crop's corner."""
        return self.middles_m[:, None] + (cells / self.sources.shape[1] - 0.5) * self.side_m * FLIP

    def to_cells(self, position_m: Array) -> Array:
        return _to_cells(position_m, self.middles_m, self.side_m, self.sources.shape[1])


def flight_crops(
    galleries: Galleries, queries: Queries, patches: Sequence[Candidate], cells: int = FLIGHT_CELLS
) -> Crops:
    """One around each candidate for a level mosaic."""
    cell_m = galleries[queries.levels[0]].cell_m
    # A quarter of a cell puts the heat cells' centres on the very places at which the dense features are correlated.
    middles_m = np.array([(patch.east_m, patch.north_m) for patch in patches]) - FLIP * cell_m / 4
    seen_m = middles_m - queries.poses[[patch.query for patch in patches], 2:4]
    sightings = Sighter(queries, FLIGHT_CELLS).sight(galleries, seen_m, cells * cell_m, 2 * cells)
    return _crops(galleries, [queries] * len(patches), sightings, middles_m, cells * cell_m, cells)


def sight_raw(galleries: Galleries, queries: Queries, middles_m: Array, side_m: float) -> Sightings:
    return Sighter(queries, _CLIP_TILE_CELLS).sight(galleries, middles_m, side_m, CLIP_CELLS)


def raw_crops(galleries: Galleries, queries: Queries, middles_m: Array, side_m: float) -> Crops:
    """Several for one raw view."""
    sightings = sight_raw(galleries, queries, middles_m, side_m)
    return _crops(galleries, [queries] * len(middles_m), sightings, middles_m, side_m, CLIP_CELLS)


def clip_crops(galleries: Galleries, clip: Sequence[tuple[Queries, Sightings]], side_m: float) -> Crops:
    """One square for each of a clip's raw views, in order, with what the other views say of each."""
    queries, each = zip(*clip, strict=True)
    sightings = Sightings(*map(np.concatenate, zip(*(vars(one).values() for one in each), strict=True)))
    crops = _crops(galleries, queries, sightings, sightings.points_m.mean(axis=1), side_m, CLIP_CELLS)
    if len(clip) > 1:
        scores = sightings.scores[..., 0] / _SCORE_UNIT
        steady = _strongest(
            crops.to_cells(sightings.points_m + steady_to_body_m(sightings)[:, None]), scores, CLIP_CELLS
        )
        channels = _gathered(agreement(scores)[..., None], crops.sources), _gathered(scores[..., None], steady)
        crops.inputs.evidence[:, CLIP_CHANNELS] = np.concatenate(channels, axis=1)
    return crops


def _crops(
    galleries: Galleries, queries: Sequence[Queries], sightings: Sightings, middles_m: Array, side_m: float, cells: int
) -> Crops:
    """Each sighting moves to the heat cell in which it puts the body."""
    per_m = FLIP * 2 * cells / side_m
    to_body_m = sightings.mean[..., TO_BODY]
    bodies = _to_cells(sightings.points_m + to_body_m, middles_m, side_m, 2 * cells)
    fields = np.zeros((*bodies.shape[:2], EVIDENCE_CHANNELS), np.float32)
    fields[..., :4], fields[..., 4], fields[..., 5] = sightings.scores / _SCORE_UNIT, 1, sightings.mean[..., STEPS] / 2
    fields[..., 8:10] = sightings.mean[..., HEADING] * FLIP
    fields[..., 10:12] = bodies % 1 - 0.5
    fields[..., 12:14] = (sightings.best[..., TO_BODY] - to_body_m) * per_m / _NEAR_CELLS
    fields[..., 14:16] = to_body_m * per_m / _FAR_CELLS
    sources = _strongest(bodies, sightings.scores[..., 0], cells)

    offsets_m = ((np.dstack(np.meshgrid(*[np.arange(cells)] * 2)) + 0.5) / cells - 0.5) * side_m * FLIP
    winners = np.take_along_axis(sightings.winners, sightings.scores[..., 0].argmax(axis=1)[:, None], 1)[:, 0]
    grids, tokens = [], []
    for own, middle_m, winner in zip(queries, middles_m, winners.tolist(), strict=True):
        step, query = divmod(winner, len(own.poses))
        descriptors = galleries[own.levels[step]].descriptors
        places = np.rint(descriptors.to_pixel(middle_m + offsets_m)).astype(int)
        block = descriptors.window(*places[0, 0], *(places[-1, -1] - places[0, 0] + 1))
        grids.append(block[tuple((places - places[0, 0]).T[::-1])].T)
        tokens.append(_tokens(own, own.levels[step], query, descriptors.resolution_m, per_m))
    map_ = np.stack(grids) / np.float32(INT8_SCALE)
    return Crops(middles_m, side_m, Inputs(map_, np.stack(tokens), _gathered(fields, sources)), sightings, sources)


def _tokens(queries: Queries, level: int, query: int, cell_m: float, per_m: Array) -> Array:
    """The query's most telling cells, each with the way from it to the body."""
    cells = queries.descriptors[query] / np.float32(INT8_SCALE)
    order = np.argsort(-np.einsum("ijk,ijk->ij", cells, cells), axis=None, kind="stable")[:TOKENS]
    places = np.column_stack(np.unravel_index(order, cells.shape[:2]))
    from_middle_m = (places + 0.5 - np.array(cells.shape[:2]) / 2)[:, ::-1] * cell_m * FLIP
    tokens = np.zeros((TOKENS, cells.shape[2] + 2), np.float32)
    tokens[: len(order), :-2] = cells[tuple(places.T)]
    tokens[: len(order), -2:] = (queries.poses_at(level)[query, 2:4] - from_middle_m) * per_m / _FAR_CELLS
    return tokens


def _to_cells(position_m: Array, middles_m: Array, side_m: float, side: int) -> Array:
    return ((position_m - middles_m[:, None]) * FLIP / side_m + 0.5) * side


def _strongest(places: Array, scores: Array, cells: int) -> Array:
    """For each heat cell, the best of the N x P points that lie in it, or -1."""
    sources, order = np.full((len(places), 2 * cells, 2 * cells), -1), np.argsort(scores, axis=1)
    ranked = np.floor(np.take_along_axis(places, order[..., None], 1)).astype(int)
    crop, rank = np.nonzero(((ranked >= 0) & (ranked < 2 * cells)).all(axis=-1))
    np.maximum.at(sources, (crop, *ranked[crop, rank].T[::-1]), rank)
    return np.where(sources < 0, -1, order[np.arange(len(places))[:, None, None], sources])


def _gathered(fields: Array, sources: Array) -> Array:
    """N x channels x rows x columns, from N x P x channels; zero where there is no source."""
    cells = fields[np.arange(len(fields))[:, None, None], sources] * (sources >= 0)[..., None]
    return np.ascontiguousarray(np.moveaxis(cells, -1, 1))
