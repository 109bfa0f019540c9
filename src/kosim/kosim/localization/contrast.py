"""An image's fine texture, as the map's cache holds it and as mosaics are compared with it."""

import cv2
import numpy as np

from kosim.arrays import Array

_SIGMA_PX, _FLAT_GREY_LEVELS = 4.0, 2.0
_INT8_STEPS = 24  # For each unit of local contrast.


def local_contrast(rgb: Array, mask: Array, zoom: float = 1.0) -> Array:
    """Brightness less its local mean, over its local spread; int8, and zero outside the mask."""

    def local_mean(values: Array) -> Array:
        return cv2.GaussianBlur(values, (0, 0), _SIGMA_PX * zoom) / coverage

    grey, inside = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), (mask > 0).astype(np.float32)
    coverage = cv2.GaussianBlur(inside, (0, 0), _SIGMA_PX * zoom) + 1e-4
    detail = (grey - local_mean(grey * inside)) * inside
    contrast = detail / (local_mean(np.abs(detail)) + _FLAT_GREY_LEVELS)
    return np.rint(_INT8_STEPS * contrast).clip(-127, 127).astype(np.int8)
