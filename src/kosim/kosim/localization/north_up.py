"""Re-warping a mosaic to north-up for an assumed heading and height."""

import math

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.geometry.attitude import ground_from_level
from kosim.localization.messages import Mosaic

FLIP = np.array([1.0, -1.0])
"""Between (east, north) or (right, forward), and (column, row)."""


class NorthUp:
    """Warps one mosaic to as many assumed poses as are asked for."""

    def __init__(self, mosaic: Mosaic) -> None:
        self.mosaic = mosaic
        self.hull_px = cv2.convexHull(cv2.findNonZero(mosaic.mask)).reshape(-1, 2) - np.array(mosaic.nadir_px)
        self._blurred: dict[int, Array] = {}

    def area_m2(self, height_m: float) -> float:
        return np.count_nonzero(self.mosaic.mask) * (height_m / self.mosaic.focal_px) ** 2

    def image(
        self, resolution_m: float, heading_deg: float, height_m: float, block_px: int, anchor: Array | None = None
    ) -> tuple[Array, Array]:
        """An RGBA image of whole blocks, and its pixel below the body.

        The ground lies in the middle or, given an `anchor` slope, with that point on a corner between blocks.
        """
        zoom = height_m / self.mosaic.focal_px / resolution_m
        linear = zoom * np.outer(FLIP, FLIP) * ground_from_level(heading_deg)
        hull = self.hull_px @ linear.T
        if anchor is None:
            size = (np.ptp(hull, axis=0) // block_px + 1).astype(int) * block_px
            nadir_px = (size - 1) / 2 - (hull.min(axis=0) + hull.max(axis=0)) / 2
        else:
            anchor_px = linear @ (anchor * FLIP * self.mosaic.focal_px)
            blocks = (hull - anchor_px) / block_px  # Rounding leaves out only slivers, which weigh next to nothing.
            first, last = np.minimum(np.rint(blocks.min(axis=0)), -1), np.maximum(np.rint(blocks.max(axis=0)), 1)
            size, nadir_px = (last - first).astype(int) * block_px, -first * block_px - 0.5 - anchor_px
        matrix = np.column_stack([linear, nadir_px - linear @ self.mosaic.nadir_px])
        image = cv2.warpAffine(self._band_limited(zoom), matrix, size.tolist(), flags=cv2.INTER_CUBIC)
        image[image[..., 3] < 250] = 0
        return image, nadir_px

    def centroid(self) -> Array:
        """The middle of the ground that is seen, as a slope."""
        moments = cv2.moments(self.mosaic.mask, binaryImage=True)
        middle_px = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
        return (middle_px - self.mosaic.nadir_px) * FLIP / self.mosaic.focal_px

    def _band_limited(self, zoom: float) -> Array:
        """The mosaic as RGBA, blurred enough to be shrunk by `zoom` without aliasing."""
        quarters = round(4 * 0.4 * math.sqrt(max(zoom**-2 - 2, 0)))  # Sampling it has already blurred it twice.
        if quarters not in self._blurred:
            image = np.dstack([self.mosaic.image, self.mosaic.mask])
            self._blurred[quarters] = cv2.GaussianBlur(image, (0, 0), quarters / 4) if quarters else image
        return self._blurred[quarters]
