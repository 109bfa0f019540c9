"""Re-warping a mosaic to north-up for an assumed heading and height, and encoding the result."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.geometry.attitude import ground_from_level
from kosim.inference.encoder import DESCRIPTOR_STRIDE, FEATURE_STRIDE, PART_CELLS, Encoder, to_int8
from kosim.localization.hypotheses import Hypothesis
from kosim.localization.messages import Mosaic, Queries, Template
from kosim.localization.pyramid import LEVELS_M

_FLIP = np.array([1.0, -1.0])  # Between (east, north) or (right, forward), and (column, row).


class MosaicEncoder:
    """Encodes one mosaic at as many assumed poses as are asked for."""

    def __init__(self, mosaic: Mosaic, encoder: Encoder) -> None:
        self._mosaic, self._encoder = mosaic, encoder
        self._hull = cv2.convexHull(cv2.findNonZero(mosaic.mask)).reshape(-1, 2) - np.array(mosaic.nadir_px)
        self._blurred: dict[int, Array] = {}
        self._templates: dict[tuple[int, float, float], Template] = {}

    def area_m2(self, height_m: float) -> float:
        return np.count_nonzero(self._mosaic.mask) * (height_m / self._mosaic.focal_px) ** 2

    def template(self, level: int, heading_deg: float, height_m: float) -> Template:
        key = (level, heading_deg, height_m)
        if key not in self._templates:
            image, nadir_px = self.north_up(LEVELS_M[level], heading_deg, height_m, PART_CELLS * FEATURE_STRIDE)
            column, row = ((nadir_px + 0.5) / FEATURE_STRIDE - 0.5).tolist()
            self._templates[key] = Template(*key, self._encoder.encode(image[None])[0][0], (column, row))
        return self._templates[key]

    def queries(self, level: int, hypotheses: Sequence[Hypothesis]) -> Queries:
        poses, grids = [], []
        for heading_deg, height_m, _ in hypotheses:
            image, nadir_px = self.north_up(LEVELS_M[level], heading_deg, height_m, DESCRIPTOR_STRIDE)
            grids.append(to_int8(self._encoder.encode(image[None])[1][0]))
            poses.append([heading_deg, height_m, *nadir_px])
        # Centre each grid in a common frame.
        shape = np.max([grid.shape for grid in grids], axis=0)
        descriptors, table = np.zeros((len(grids), *shape), np.int8), np.array(poses)
        for frame, grid, pose in zip(descriptors, grids, table, strict=True):
            top, left = (shape[:2] - grid.shape[:2]) // 2
            frame[top : top + grid.shape[0], left : left + grid.shape[1]] = grid
            from_middle_px = pose[2:] + 0.5 + (np.array([left, top]) - shape[1::-1] / 2) * DESCRIPTOR_STRIDE
            pose[2:] = from_middle_px * _FLIP * LEVELS_M[level]
        return Queries(level, table, np.array([hypothesis.steps for hypothesis in hypotheses]), descriptors)

    def north_up(self, resolution_m: float, heading_deg: float, height_m: float, multiple: int) -> tuple[Array, Array]:
        """An RGBA image whose sides are multiples of `multiple`, and the pixel below the body."""
        zoom = height_m / self._mosaic.focal_px / resolution_m
        linear = zoom * np.outer(_FLIP, _FLIP) * ground_from_level(heading_deg)
        hull = self._hull @ linear.T
        size = (np.ptp(hull, axis=0) // multiple + 1).astype(int) * multiple
        nadir_px = (size - 1) / 2 - (hull.min(axis=0) + hull.max(axis=0)) / 2
        matrix = np.column_stack([linear, nadir_px - linear @ self._mosaic.nadir_px])
        image = cv2.warpAffine(self._band_limited(zoom), matrix, size.tolist(), flags=cv2.INTER_CUBIC)
        image[image[..., 3] < 250] = 0
        return image, nadir_px

    def _band_limited(self, zoom: float) -> Array:
        """The mosaic as RGBA, blurred enough to be shrunk by `zoom` without aliasing."""
        quarters = round(4 * 0.4 * math.sqrt(max(zoom**-2 - 2, 0)))  # Sampling it has already blurred it twice.
        if quarters not in self._blurred:
            image = np.dstack([self._mosaic.image, self._mosaic.mask])
            self._blurred[quarters] = cv2.GaussianBlur(image, (0, 0), quarters / 4) if quarters else image
        return self._blurred[quarters]
