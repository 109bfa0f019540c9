"""The first stage: a group's mosaic, encoded at the poses that it may have been taken from."""

import math
from dataclasses import astuple

from kosim.flightlog.estimates import Reason
from kosim.flightlog.groups import Datum, ViewGroup
from kosim.inference.encoder import Encoder
from kosim.localization.hypotheses import HEADING_STEP_DEG, hypotheses
from kosim.localization.messages import Embedding, Prior
from kosim.localization.mosaic import Footprint
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, LEVELS_M, RETRIEVAL_BUDGET_PX, level_for
from kosim.localization.settings import LocalizerSettings
from kosim.localization.templates import MosaicEncoder
from kosim.localization.tracker import expected_heading_deg, predict

_MIN_AREA_M2 = 1500.0  # Six parts: fewer cannot reach the evidence that a fix needs, however well they match.
_MAX_AREA_M2 = 2 * ALIGNMENT_BUDGET_PX * LEVELS_M[-1] ** 2  # KoSim-GL's rig from about 1700 m.
_OVERSAMPLING = 1.25  # The mosaic is finer than its templates, which keeps them sharp through the second warp.
_TURN_RATE_DEG_S = 30.0
_DOUBT_COMPASS_EVERY = 3  # When lost, one search in this many ignores the compass, in case that is what is wrong.


class Embedder:
    def __init__(self, encoder: Encoder, settings: LocalizerSettings) -> None:
        self._encoder, self._settings = encoder, settings

    def embed(self, group: ViewGroup, prior: Prior | None) -> Embedding:
        usable_height = group.height and group.height.datum in (Datum.GROUND, Datum.TAKEOFF)
        measured_m = group.height.height_m if group.height and usable_height else None
        head = (group.stamp_ns, self._encoder.model_hash)

        def refuse(problem: Reason) -> Embedding:
            return Embedding(*head, problem, group.attitude, measured_m, None, None, None)

        if group.attitude is None or not math.isfinite(sum(filter(None, astuple(group.attitude)))):
            return refuse(Reason.NO_ATTITUDE)
        if measured_m is None or not math.isfinite(measured_m):
            return refuse(Reason.NO_HEIGHT)
        if measured_m < 1:
            return refuse(Reason.TOO_LOW)
        prediction = predict(prior, group.stamp_ns, self._settings.tracking)
        height_m = measured_m * prior.height_ratio if prior and prediction else measured_m
        footprint = Footprint(group.views, group.attitude, height_m, self._settings.search.max_off_nadir_deg)
        if not footprint.area_m2:
            return refuse(Reason.NO_GROUND)
        if not _MIN_AREA_M2 <= footprint.area_m2 <= _MAX_AREA_M2:
            return refuse(Reason.TOO_LOW if footprint.area_m2 < _MIN_AREA_M2 else Reason.TOO_HIGH)
        level = level_for(footprint.area_m2, ALIGNMENT_BUDGET_PX)
        mosaic = footprint.mosaic(_OVERSAMPLING * height_m / LEVELS_M[level])
        if not mosaic.mask.any():
            return refuse(Reason.NO_GROUND)

        encoder, compass_deg, template = MosaicEncoder(mosaic, self._encoder), group.attitude.heading_deg, None
        if prior and prediction:
            heading_deg = expected_heading_deg(prior, group.attitude)
            template = encoder.template(level, heading_deg, height_m)
            steered = compass_deg is not None and prior.compass_offset_deg is not None
            turn_deg = HEADING_STEP_DEG if steered else _TURN_RATE_DEG_S * prediction.elapsed_s
            height_error = self._settings.sensors.height_error / 2 if prior.misses else 0
            poses = hypotheses(heading_deg, turn_deg * (1 + 2 * prior.misses), height_m, height_error)
        else:
            doubted = prior is not None and prior.misses % _DOUBT_COMPASS_EVERY == _DOUBT_COMPASS_EVERY - 1
            reach_deg = 180 if compass_deg is None or doubted else self._settings.sensors.compass_error_deg
            poses = hypotheses(compass_deg or 0.0, reach_deg, height_m, self._settings.sensors.height_error)
        queries = encoder.queries(level_for(footprint.area_m2, RETRIEVAL_BUDGET_PX), poses)
        return Embedding(*head, None, group.attitude, measured_m, mosaic, template, queries)
