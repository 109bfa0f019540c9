"""Comparing candidates: all of them roughly, then the best few in full detail."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from kosim.inference.encoder import Encoder
from kosim.localization.alignment import Alignment, align
from kosim.localization.evidence import sensor_odds
from kosim.localization.hypotheses import HEADING_STEP_DEG
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Candidate, Embedding
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, level_for
from kosim.localization.templates import MosaicEncoder
from kosim.localization.texture import TextureCheck
from kosim.localization.verification import MIN_EVIDENCE, same_place

# How far, in radians and log scale, each kind of hypothesis may be from the truth.
_CANDIDATE_REACH = math.radians(HEADING_STEP_DEG) * 0.75
_FINALIST_REACH = math.radians(4.0)
_BY_JOINT, _BY_PARTS, _BY_RETRIEVAL = 3, 2, 2  # Finalists from the top of each ranking.
# A match this strong among the first few candidates ends the search. A true twin would be retrieved beside it.
_FIRST_FEW, _DECISIVE_PARTS = 12, 2 * MIN_EVIDENCE


class Search:
    """One group against the map."""

    def __init__(self, embedding: Embedding, features: MapFeatures, encoder: Encoder, height_m: float) -> None:
        assert embedding.mosaic is not None
        self._embedding, self._features = embedding, features
        self._mosaic = MosaicEncoder(embedding.mosaic, encoder)
        # One level for all finalists, so that their evidence is comparable.
        self._level = level_for(self._mosaic.area_m2(height_m), ALIGNMENT_BUDGET_PX)
        self._texture = TextureCheck(embedding.mosaic, height_m, features.textures[self._level], features.map.terrain)

    def compare(self, patches: tuple[Candidate, ...]) -> list[Alignment]:
        """The finalists, best first."""
        rough = ranked(self._from_patch(patch, patch.level) for patch in patches[:_FIRST_FEW])
        if not any(found.evidence.parts >= _DECISIVE_PARTS for found in rough):
            rough += ranked(self._from_patch(patch, patch.level) for patch in patches[_FIRST_FEW:])
        finalists = _distinct(rough, "joint")[:_BY_JOINT] + _distinct(rough, "parts")[:_BY_PARTS]
        if self._level < patches[0].level:
            # Fine texture, such as strip fields, shows in descriptors but blurs away in rough features.
            finalists += ranked(self._from_patch(patch, self._level) for patch in patches[:_BY_RETRIEVAL])
        return ranked(map(self._refined, _distinct(finalists, "total")))

    def corroborated(self, found: Alignment | None) -> Alignment | None:
        """With what the pixels and the sensors say of it."""
        if found is None:
            return None
        sensors = sensor_odds(self._embedding, found.heading_deg, found.height_m)
        return replace(found, evidence=replace(found.evidence, texture=self._texture.sigmas(found), sensors=sensors))

    def _from_patch(self, patch: Candidate, level: int) -> Alignment | None:
        template = self._mosaic.template(level, patch.heading_deg, patch.height_m)
        position_m = np.array([patch.east_m, patch.north_m])
        return self.corroborated(align(template, self._features, position_m, _CANDIDATE_REACH))

    def _refined(self, found: Alignment) -> Alignment | None:
        template = self._mosaic.template(self._level, found.heading_deg, found.height_m)
        return self.corroborated(align(template, self._features, found.position_m, _FINALIST_REACH, found.slope))


def ranked(alignments: Iterable[Alignment | None]) -> list[Alignment]:
    return sorted(filter(None, alignments), key=lambda alignment: -alignment.evidence.total)


def _distinct(alignments: list[Alignment], measure: Literal["parts", "joint", "total"]) -> list[Alignment]:
    """The best of each place by one measure of evidence, best first."""
    kept: list[Alignment] = []
    for alignment in sorted(alignments, key=lambda alignment: -getattr(alignment.evidence, measure)):
        if not any(same_place(alignment, other) for other in kept):
            kept.append(alignment)
    return kept
