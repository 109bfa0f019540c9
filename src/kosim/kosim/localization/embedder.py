"""The first stage: a group's views, encoded at the poses that they may have been taken from."""

import math
from dataclasses import astuple, replace

from kosim.flightlog.estimates import Reason
from kosim.flightlog.groups import Datum, View, ViewGroup
from kosim.geometry.attitude import Attitude
from kosim.inference.encoder import Encoder
from kosim.localization.hypotheses import HEADING_STEP_DEG, Hypothesis, hypotheses
from kosim.localization.messages import Embedding, Prior, Queries
from kosim.localization.mosaic import Footprint, shows_something
from kosim.localization.north_up import NorthUp
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, LEVELS_M, MAX_AREA_M2, RETRIEVAL_BUDGET_PX, level_for
from kosim.localization.raw_views import raw_queries, shrunk
from kosim.localization.settings import LocalizerSettings
from kosim.localization.templates import OVERSAMPLING, Look, encode_queries, encode_template
from kosim.localization.tracker import expected_heading_deg, predict

_MIN_AREA_M2 = 1500.0  # Six parts: fewer cannot reach the evidence that a fix needs, however well they match.
_TURN_RATE_DEG_S = 60.0  # Allowed for when tracking with no compass: a multirotor's brisk turn on the spot.
_DOUBT_COMPASS_EVERY = 3  # When lost, one search in this many ignores the compass, in case that is what is wrong.


class Embedder:
    def __init__(self, encoder: Encoder, settings: LocalizerSettings) -> None:
        self._encoder, self._settings = encoder, settings

    def embed(self, group: ViewGroup, prior: Prior | None) -> Embedding:
        attitude, height = group.attitude, group.height
        if attitude and not math.isfinite(sum(filter(None, astuple(attitude)))):
            attitude = None
        usable = height and height.datum in (Datum.GROUND, Datum.TAKEOFF) and math.isfinite(height.height_m)
        height_m = height.height_m if height and usable else None
        empty = Embedding(group.stamp_ns, self._encoder.model_hash, None, attitude, height_m, (), None, None, None)
        if height_m is not None and height_m < 1:
            return replace(empty, problem=Reason.TOO_LOW)
        views = tuple(filter(shows_something, group.views))
        if not views:
            return replace(empty, problem=Reason.NO_GROUND)
        if attitude is None or height_m is None:
            return self._raw(empty, shrunk(views))
        return self._levelled(empty, views, attitude, height_m, prior)

    def _levelled(
        self, empty: Embedding, views: tuple[View, ...], attitude: Attitude, measured_m: float, prior: Prior | None
    ) -> Embedding:
        prediction = predict(prior, empty.stamp_ns, self._settings.tracking)
        height_m = measured_m * prior.height_ratio if prior and prediction else measured_m
        footprint = Footprint(views, attitude, height_m, self._settings.search.max_off_nadir_deg)
        if not footprint.area_m2:
            return replace(empty, problem=Reason.NO_GROUND)
        if not _MIN_AREA_M2 <= footprint.area_m2 <= MAX_AREA_M2:
            return replace(empty, problem=Reason.TOO_LOW if footprint.area_m2 < _MIN_AREA_M2 else Reason.TOO_HIGH)
        level = level_for(footprint.area_m2, ALIGNMENT_BUDGET_PX)
        mosaic = footprint.mosaic(OVERSAMPLING * height_m / LEVELS_M[level])
        if not mosaic.mask.any():
            return replace(empty, problem=Reason.NO_GROUND)

        north_up, compass_deg, template = NorthUp(mosaic), attitude.heading_deg, None
        if prior and prediction:
            heading_deg = expected_heading_deg(prior, attitude)
            template = encode_template(self._encoder, north_up, level, heading_deg, height_m)
            steered = compass_deg is not None and prior.compass_offset_deg is not None
            turn_deg = HEADING_STEP_DEG if steered else _TURN_RATE_DEG_S * prediction.elapsed_s
            height_error = self._settings.sensors.height_error / 2 if prior.misses else 0
            poses = hypotheses(heading_deg, turn_deg * (1 + 2 * prior.misses), height_m, height_error)
        else:
            doubted = prior is not None and prior.misses % _DOUBT_COMPASS_EVERY == _DOUBT_COMPASS_EVERY - 1
            reach_deg = 180 if compass_deg is None or doubted else self._settings.sensors.compass_error_deg
            poses = hypotheses(compass_deg or 0.0, reach_deg, height_m, self._settings.sensors.height_error)
        queries = level_queries(self._encoder, north_up, level_for(footprint.area_m2, RETRIEVAL_BUDGET_PX), poses)
        return replace(empty, mosaic=mosaic, template=template, queries=queries)

    def _raw(self, empty: Embedding, views: tuple[View, ...]) -> Embedding:
        queries = raw_queries(self._encoder, views, empty.attitude)
        if queries is None:
            return replace(empty, problem=Reason.NO_GROUND)
        if empty.height_m is not None:
            error, zooms = self._settings.sensors.height_error, empty.height_m / queries.poses[:, 1]
            least, most = zooms.min() / (1 + error), zooms.max() / (1 - error)
            levels = tuple(level for level in queries.levels if least <= LEVELS_M[level] / LEVELS_M[0] <= most)
            if not levels:
                return replace(empty, problem=Reason.TOO_LOW if most < 1 else Reason.TOO_HIGH)
            queries = queries.for_levels(levels)
        return replace(empty, views=views, queries=queries)


def level_queries(encoder: Encoder, mosaic: NorthUp, level: int, poses: list[Hypothesis]) -> Queries:
    anchor = mosaic.centroid()
    return encode_queries(encoder, (Look(mosaic, anchor, pose) for pose in poses), level)
