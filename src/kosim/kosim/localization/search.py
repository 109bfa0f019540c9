"""Comparing hypotheses for a level mosaic."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from kosim.arrays import Array
from kosim.inference.encoder import Encoder
from kosim.localization.alignment import Alignment, align
from kosim.localization.evidence import Evidence, sensor_odds
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Embedding, Mosaic
from kosim.localization.north_up import NorthUp
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, level_for
from kosim.localization.satfix import Heat, Proposal
from kosim.localization.templates import encode_template
from kosim.localization.texture import TextureCheck
from kosim.localization.verification import Pose, same_place

# How far, in radians and log scale, each kind of hypothesis may be from the truth.
_PROPOSAL_REACH, _FINALIST_REACH = math.radians(6.0), math.radians(4.0)
# On validation ground no fix came from beyond the third proposal, nor from odds under -2.3, nor from a first alignment
# that had less evidence than 10.
_MOST_PROPOSALS, _LEAST_ODDS, _WORTH_REFINING = 4, -3.5, 7.0


class Search:
    """One mosaic against the map, near one height."""

    def __init__(
        self, embedding: Embedding, mosaic: Mosaic, height_m: float, features: MapFeatures, encoder: Encoder
    ) -> None:
        self._embedding, self._features, self._encoder = embedding, features, encoder
        self.mosaic = NorthUp(mosaic)
        # One level for all finalists, so that their evidence is comparable.
        self.level = level_for(self.mosaic.area_m2(height_m), ALIGNMENT_BUDGET_PX)
        self._texture = TextureCheck(self.mosaic, height_m, features.textures[self.level], features.map.terrain)

    def compare(self, proposals: Sequence[Proposal]) -> list[Alignment]:
        """Each one aligned, best first."""
        finalists = []
        for proposal in proposals:
            found = self._aligned(proposal, _PROPOSAL_REACH)
            if found and found.evidence.total >= _WORTH_REFINING:
                found = self.refined(found)
            if found:
                finalists.append(replace(found, evidence=replace(found.evidence, heat=proposal.odds)))
        return ranked(finalists)

    def refined(self, found: Alignment) -> Alignment | None:
        """Encoded again at its own pose."""
        return self._aligned(found, _FINALIST_REACH, found.slope)

    def corroborated(self, found: Alignment | None) -> Alignment | None:
        return found and replace(found, evidence=self.evidence_for(found))

    def evidence_for(self, found: Alignment) -> Evidence:
        """With what the pixels and the sensors say of it."""
        sensors = sensor_odds(self._embedding, found.heading_deg, found.height_m)
        return replace(found.evidence, texture=self._texture.sigmas(found), sensors=sensors)

    def _aligned(self, pose: Pose, reach: float, slope: Array | None = None) -> Alignment | None:
        template = encode_template(self._encoder, self.mosaic, self.level, pose.heading_deg, pose.height_m)
        return self.corroborated(align(template, self._features, pose.position_m, reach, slope))


def likeliest(heats: Iterable[Heat], alike: Callable[[Proposal, Proposal], bool] = same_place) -> list[Proposal]:
    """The few proposals that are worth aligning: the best of each place, best first."""
    kept: list[Proposal] = []
    for proposal in sorted((one for heat in heats for one in heat.proposals), key=lambda one: -one.odds):
        if len(kept) == _MOST_PROPOSALS or (kept and proposal.odds < _LEAST_ODDS):
            break
        if not any(alike(proposal, other) for other in kept):
            kept.append(proposal)
    return kept


def ranked(alignments: Iterable[Alignment | None]) -> list[Alignment]:
    return sorted(filter(None, alignments), key=lambda alignment: -alignment.evidence.total)
