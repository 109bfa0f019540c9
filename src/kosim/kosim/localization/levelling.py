"""Aligning views that came with no attitude. The map gives roll and pitch too, as the tilt that makes the ground level.

Without a terrain model a tilted camera and a hillside look the same, and one puts the body further off than the other.
"""

import math
from dataclasses import replace

from scipy.spatial.transform import Rotation

from kosim.geometry.attitude import Attitude, ground_from_level, wrap_deg
from kosim.inference.encoder import Encoder
from kosim.localization.alignment import Alignment, align
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Embedding
from kosim.localization.mosaic import Footprint
from kosim.localization.north_up import NorthUp
from kosim.localization.pyramid import ALIGNMENT_BUDGET_PX, LEVELS_M, MAX_AREA_M2, RETRIEVAL_BUDGET_PX, level_for
from kosim.localization.raw_views import attitude_at, axis_slope
from kosim.localization.satfix import Proposal
from kosim.localization.search import Search
from kosim.localization.templates import OVERSAMPLING, encode_template

# Each pass levels the views anew: a template's size, and how far it may be turned and scaled, in radians.
_PASSES = (
    (RETRIEVAL_BUDGET_PX, math.radians(10.0)),
    (RETRIEVAL_BUDGET_PX, math.radians(5.0)),
    (ALIGNMENT_BUDGET_PX, math.radians(3.0)),
    (ALIGNMENT_BUDGET_PX, math.radians(2.0)),
)
_SAME_DEG, _SAME_SHARE = 10.0, 0.1  # What the first pass reaches, in heading and in heights.
_SETTLED_SLOPE = 0.05  # If the last pass still finds more, the passes have not agreed on a tilt.
# The slope that trees and roofs feign, and that the ground may really have where no model says. On validation ground
# these keep the truth in the 95% ellipse.
_FEIGNED_SLOPE, _UNMAPPED_SLOPE = 0.02, 0.035


def same_sight(one: Proposal, other: Proposal) -> bool:
    """Whether two proposals lay the views on the same ground, and so would be levelled to the same pose."""
    turned = abs(wrap_deg(one.heading_deg - other.heading_deg)) > _SAME_DEG
    return not turned and math.dist(one.seen_m, other.seen_m) < _SAME_SHARE * one.height_m


def levelled(
    embedding: Embedding, proposal: Proposal, features: MapFeatures, encoder: Encoder, max_off_nadir_deg: float
) -> Alignment | None:
    """With all that speaks for it."""
    attitude = replace(attitude_at(embedding.views, proposal.slant_deg), heading_deg=proposal.heading_deg)
    # What the views show is known far better than where they were taken from, so the body is placed to suit that.
    height_m, to_seen = proposal.height_m, axis_slope(embedding.views, attitude)
    position_m = proposal.seen_m - ground_from_level(proposal.heading_deg) @ to_seen * height_m
    for budget_px, reach in _PASSES:
        footprint = Footprint(embedding.views, attitude, height_m, max_off_nadir_deg)
        if not 0 < footprint.area_m2 <= MAX_AREA_M2:
            return None
        level = level_for(footprint.area_m2, budget_px)
        mosaic = footprint.mosaic(OVERSAMPLING * height_m / LEVELS_M[level])
        if not mosaic.mask.any():
            return None
        template = encode_template(encoder, NorthUp(mosaic), level, attitude.heading_deg or 0.0, height_m)
        found = align(template, features, position_m, reach, tilt_known=False)
        if found is None:
            return None
        attitude, steepness = _untilted(attitude, found), float(found.slope @ found.slope)
        position_m = found.position_m + found.height_m * found.slope / (1 + steepness)
        height_m = found.height_m / math.sqrt(1 + steepness)
    found = Search(embedding, mosaic, height_m, features, encoder).corroborated(found)
    if found is None or steepness > _SETTLED_SLOPE**2:
        return None
    doubt = _FEIGNED_SLOPE
    if not found.on_terrain:  # A hillside under a level body looks like a body tilted by as much.
        doubt = math.hypot(doubt, _UNMAPPED_SLOPE, math.acos(attitude.level_from_body[2, 2]) / 2)
    heading_deg = attitude.heading_deg or 0.0
    return replace(found, position_m=position_m, heading_deg=heading_deg, height_m=height_m, tilt_sigma=doubt)


def _untilted(attitude: Attitude, found: Alignment) -> Attitude:
    """The attitude at which the ground that was found to slope is level."""
    east, north = found.slope
    turn = Rotation.align_vectors([[0, 0, 1]], [[north, east, 1]])[0]
    return Attitude.from_ned(turn.as_matrix() @ replace(attitude, heading_deg=found.heading_deg).ned_from_body)
