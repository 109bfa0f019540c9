"""One figure for a covariance."""

import math

import numpy as np

from kosim.arrays import Array


def major_sigma(covariance: Array) -> float:
    """The standard deviation along the least certain direction."""
    return math.sqrt(np.linalg.eigvalsh(covariance)[-1])
