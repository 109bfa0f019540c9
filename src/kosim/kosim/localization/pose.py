"""The last stage: from candidates to a fix, or to the reason for none. Only this stage remembers earlier groups."""

import math

import numpy as np

from kosim.arrays import Array
from kosim.flightlog.estimates import Estimate, Fix, Reason, State
from kosim.geometry.attitude import bearing_deg, ground_from_level
from kosim.inference.encoder import FEATURE_STRIDE, Encoder
from kosim.localization import verification
from kosim.localization.alignment import Alignment, align
from kosim.localization.levelling import Levelling, same_sight
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Candidates, Embedding, Outcome
from kosim.localization.north_up import NorthUp
from kosim.localization.parts import REACH_CELLS
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, LEVELS_M, level_for
from kosim.localization.satfix import Heat, SatFix
from kosim.localization.search import Search, likeliest, ranked
from kosim.localization.settings import LocalizerSettings
from kosim.localization.templates import encode_template
from kosim.localization.tracker import Tracker, expected_heading_deg

_PREDICTION_REACH = math.radians(3.0)  # How far, in radians and log scale, a prediction may be from the truth.


class PoseEstimator:
    def __init__(self, features: MapFeatures, encoder: Encoder, settings: LocalizerSettings) -> None:
        self._features, self._encoder, self._settings = features, encoder, settings
        self._satfix = SatFix(features.galleries, settings.satfix)
        self._tracker = Tracker(settings.tracking)
        self.heats: list[Heat] = []
        """SatFix's, for the last group: none if it was not needed."""

    def forget(self) -> None:
        self._tracker = Tracker(self._settings.tracking)

    def estimate(self, embedding: Embedding, candidates: Candidates) -> Outcome:
        self._features.check_model(embedding.model_hash)
        self.heats, followed = [], self._follow(embedding)
        if followed and _settles_it(followed, candidates):
            finalists = [followed]
        else:
            finalists = self.compare(embedding, candidates, followed)
        reason, fix = verification.objection(finalists, candidates.breadth_km2), None
        if reason is None:
            best = finalists[0]
            fix = self.measure(best)
            spread = self._covariance(best)[:2, :2]
            self._tracker.hit(embedding, best.position_m, spread, bearing_deg(best.heading_deg), best.height_m)
        else:
            reason = embedding.problem or _root_cause(reason, embedding)
            self._tracker.miss(embedding)
        state = State.SEARCHING if candidates.whole_map else State.TRACKING
        return Outcome(Estimate(embedding.stamp_ns, state, fix, reason), self._tracker.prior)

    def _follow(self, embedding: Embedding) -> Alignment | None:
        """The tracker's prediction, aligned."""
        prediction = self._tracker.predict(embedding.stamp_ns)
        if prediction is None or embedding.mosaic is None or embedding.height_m is None:
            return None
        template = embedding.template
        if template is None:  # In a live graph, this group was embedded before the track's first fix came back.
            prior, mosaic = self._tracker.prior, NorthUp(embedding.mosaic)
            height_m = embedding.height_m * prior.height_ratio
            level = level_for(mosaic.area_m2(height_m), ALIGNMENT_BUDGET_PX)
            heading_deg = expected_heading_deg(prior, embedding.attitude)
            template = encode_template(self._encoder, mosaic, level, heading_deg, height_m)
        found = align(template, self._features, prediction.motion[:2], _PREDICTION_REACH)
        return found if found and found.centred else None

    def compare(
        self, embedding: Embedding, candidates: Candidates, followed: Alignment | None = None
    ) -> list[Alignment]:
        """SatFix's best few hypotheses and the prediction, aligned and with all that speaks for each. Best first."""
        propose = self._satfix.for_mosaic if embedding.mosaic else self._satfix.for_raw_views
        self.heats = propose(embedding.queries, candidates.patches) if embedding.queries and candidates.patches else []
        if embedding.mosaic is None:
            levelling = Levelling(embedding, self._features, self._encoder, self._settings.search)
            return levelling.compare(likeliest(self.heats, same_sight))
        proposals = likeliest(self.heats)
        first = followed or next(iter(proposals), None)
        if first is None:
            return []
        search = Search(embedding, embedding.mosaic, first.height_m, self._features, self._encoder)
        return ranked([search.corroborated(followed), *search.compare(proposals)])

    def _covariance(self, best: Alignment) -> Array:
        return verification.covariance(best, self._settings.sensors, self._features.map.manifest.accuracy_m)

    def measure(self, best: Alignment) -> Fix:
        """An alignment on the map's grid, as a place on Earth and a heading from true north."""
        grid = self._features.map.grid
        convergence_deg = grid.convergence_deg(best.position_m)
        true_from_grid = np.eye(4)
        true_from_grid[:2, :2] = ground_from_level(convergence_deg)
        return Fix(
            *grid.to_geo(best.position_m),
            heading_deg=bearing_deg(best.heading_deg + convergence_deg),
            height_m=best.height_m,
            covariance=true_from_grid @ self._covariance(best) @ true_from_grid.T,
            evidence=best.evidence.total,
        )


def _root_cause(reason: Reason, embedding: Embedding) -> Reason:
    """Raw views match far less readily than a mosaic, so the missing sensor is what to mend."""
    if reason is Reason.NO_MATCH and embedding.views:
        return Reason.NO_HEIGHT if embedding.attitude else Reason.NO_ATTITUDE
    return reason


def _settles_it(followed: Alignment, candidates: Candidates) -> bool:
    """Whether the prediction is a fix and retrieval, which looked further around, likes the same place best."""
    if not candidates.patches or verification.objection([followed], candidates.breadth_km2):
        return False
    patch = candidates.patches[0]
    reach_m = REACH_CELLS * FEATURE_STRIDE * LEVELS_M[patch.level]
    return math.dist(followed.position_m, (patch.east_m, patch.north_m)) < reach_m
