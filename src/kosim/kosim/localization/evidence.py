"""How strongly the parts of a mosaic agree on a pose."""

import numpy as np

from kosim.arrays import Array
from kosim.localization.parts import Surfaces, gaussians

# The chance that a part says nothing, and the power to which a line's odds count against it. Of the pairs tried on
# validation ground, this one left the most right places above the tail of the wrong ones.
_UNINFORMATIVE, _LINE_DISCOUNT = 0.8, 0.75
_LINE_WIDTH_CELLS = 0.6  # The least that keeps a sum over whole cells smooth in between.
_NORMALS = np.column_stack([np.cos(np.arange(12) * np.pi / 12), np.sin(np.arange(12) * np.pi / 12)])
_LINES = _NORMALS[:, :, None] * _NORMALS[:, None] / _LINE_WIDTH_CELLS**2


def evidence(surfaces: Surfaces, expected: Array, odds: Array) -> float:
    """Sum the parts' log-odds of being at their expected cells.

    Every part on a straight road or a furrowed field matches any other such road or field, and they all agree. So a
    part counts mainly for how much better its place is than the best straight line of places through it.
    """
    lines = gaussians(expected[:, None], _LINES)
    along = (lines @ surfaces.odds.reshape(len(odds), -1, 1))[..., 0] / lines.sum(axis=-1)
    distinct = odds / np.maximum(along.max(axis=1), 1) ** _LINE_DISCOUNT
    return float(np.log(_UNINFORMATIVE + (1 - _UNINFORMATIVE) * distinct).sum())
