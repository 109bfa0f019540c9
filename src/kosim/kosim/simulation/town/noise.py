"""Smooth random fields that are fixed to the ground, whatever window they are read through."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from kosim.arrays import Array
from kosim.geometry.raster import Raster

_SIZE = 512
_TEXELS_PER_BLOB = 4.0


class Noise:
    """Unit variance. `blob_m` is the size of its features, and each `variant` is an unrelated field."""

    def __init__(self, rng: np.random.Generator) -> None:
        texture = gaussian_filter(rng.standard_normal((_SIZE, _SIZE), np.float32), 1.3, mode="wrap")
        self._texture = texture / texture.std()

    def at(self, points: Array, blob_m: float, variant: int) -> Array:
        """At complex points."""
        scale, offset = _placement(blob_m, variant)
        texels = np.asarray(points) * scale + offset
        return map_coordinates(self._texture, [texels.imag, texels.real], order=1, mode="grid-wrap")

    def over(self, window: Raster, blob_m: float, variant: int, shift: complex = 0j) -> Array:
        """At every pixel of a window. Features smaller than a pixel fade, as they would in a photograph."""
        rows, columns = window.values.shape[:2]
        scale, offset = _placement(blob_m, variant)
        first = (complex(*window.to_position(np.zeros(2))) + shift) * scale + offset
        right, down = window.resolution_m * scale, -1j * window.resolution_m * scale
        matrix = np.array([[right.real, down.real, first.real % _SIZE], [right.imag, down.imag, first.imag % _SIZE]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        # Wrapping is slow in OpenCV, so the texels that the window needs are tiled out first.
        reach = matrix @ np.array([[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])
        low, high = np.floor(reach.min(axis=1)).astype(int) - 1, np.ceil(reach.max(axis=1)).astype(int) + 2
        fade = min(1.0, blob_m / window.resolution_m / 1.5)
        if fade < 0.4:
            return np.zeros((rows, columns), np.float32)
        patch = self._texture.take(np.arange(low[1], high[1]), 0, mode="wrap")
        patch = patch.take(np.arange(low[0], high[0]) % _SIZE, 1)
        matrix[:, 2] -= low
        return cv2.warpAffine(patch, matrix, (columns, rows), flags=flags) * np.float32(fade)


def _placement(blob_m: float, variant: int) -> tuple[complex, complex]:
    """Each variant is turned and moved, so that the texture's repeats never line up between them."""
    return complex(np.exp(2.4j * (variant + 1))) * _TEXELS_PER_BLOB / blob_m, complex(97.3 * variant, 211.7 * variant)
