"""The headings and heights at which a mosaic is searched for."""

import math
from typing import NamedTuple

HEADING_STEP_DEG, HEIGHT_STEP = 12.0, 1.13
"""Between hypotheses. Half a step moves a query's outermost part by under one descriptor cell."""


class Hypothesis(NamedTuple):
    heading_deg: float
    height_m: float
    steps: float
    """From the heading and height that are expected."""


def hypotheses(heading_deg: float, reach_deg: float, height_m: float, height_error: float) -> list[Hypothesis]:
    """Around a heading and a height that may be wrong by so much. With a reach of 180, no heading is preferred."""
    most = math.ceil(min(reach_deg, 180) / HEADING_STEP_DEG - 0.5)
    turns = range(-most, most + 1)[: round(360 / HEADING_STEP_DEG)]
    lowest, highest = (round(-math.log(1 + side * height_error, HEIGHT_STEP)) for side in (1, -1))
    return [
        Hypothesis(
            heading_deg + turn * HEADING_STEP_DEG,
            height_m * HEIGHT_STEP**climb,
            math.hypot(turn if reach_deg < 180 else 0, climb),
        )
        for climb in range(lowest, highest + 1)
        for turn in turns
    ]
