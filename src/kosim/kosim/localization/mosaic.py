"""Rectification: from a group of views to one level mosaic.

Ground is addressed by slope: metres right and forward of the point below the body, for each metre of height.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.flightlog.groups import View
from kosim.geometry.attitude import Attitude
from kosim.localization.messages import Mosaic

_EDGE = np.linspace(0, 1, 8, endpoint=False)
_BORDER = np.concatenate([np.column_stack(side) for side in (
    (_EDGE, 0 * _EDGE), (0 * _EDGE + 1, _EDGE), (1 - _EDGE, 0 * _EDGE + 1), (0 * _EDGE, 1 - _EDGE)
)])  # fmt: skip
_AREA_GRID = 128
_SHARPNESS = 0.4  # Halvings to hold back: a little aliasing here is gone once the mosaic is shrunk to a template.
_BLANK_RANGE = 2  # A picture whose grey levels span no more than this is a covered lens or a dead sensor.


def shows_something(view: View) -> bool:
    return bool(np.ptp(view.image[::8, ::8, 1]) > _BLANK_RANGE)


@dataclass(frozen=True)
class _LevelView:
    view: View
    level_from_optical: Array
    centre: Array
    """The camera's place in the level frame (forward, right, down), in heights."""
    outline: Array
    """The image's border on the ground, as slopes."""


class Footprint:
    """Where a group's views fall on flat ground."""

    def __init__(self, views: tuple[View, ...], attitude: Attitude, height_m: float, max_off_nadir_deg: float) -> None:
        self._max_slope = math.tan(math.radians(max_off_nadir_deg))
        level_from_body = attitude.level_from_body
        self._views = [level for view in views if (level := self._level(view, level_from_body, height_m))]
        self.area_m2 = self._area() * height_m**2 if self._views else 0.0

    @property
    def radius(self) -> float:
        """Half the longer side of the box around all views, in heights."""
        return float(np.ptp(np.concatenate([level.outline for level in self._views]), axis=0).max() / 2)

    def mosaic(self, focal_px: float) -> Mosaic:
        """Blend the views, each pixel mostly from the camera that has it furthest from an edge."""
        outlines = [level.outline * (focal_px, -focal_px) for level in self._views]
        origin = np.floor(np.concatenate(outlines).min(axis=0)).astype(int) - 1
        columns, rows = np.ceil(np.concatenate(outlines).max(axis=0)).astype(int) + 2 - origin
        total, weights = np.zeros((rows, columns, 3), np.float32), np.zeros((rows, columns), np.float32)
        for level, outline in zip(self._views, outlines, strict=True):
            left, top = np.floor(outline.min(axis=0)).astype(int) - origin
            right, bottom = np.ceil(outline.max(axis=0)).astype(int) + 2 - origin
            rightward, forward = (np.arange(left, right) + origin[0]), -(np.arange(top, bottom) + origin[1])
            colours, weight = self._sample(level, rightward / focal_px, forward / focal_px)
            total[top:bottom, left:right] += colours * weight[..., None]
            weights[top:bottom, left:right] += weight
        image = np.rint(total / np.maximum(weights, 1e-20)[..., None]).astype(np.uint8)
        return Mosaic(image, (weights > 0).astype(np.uint8) * 255, focal_px, (float(-origin[0]), float(-origin[1])))

    def _level(self, view: View, level_from_body: Array, height_m: float) -> _LevelView | None:
        camera = view.camera
        level_from_optical = level_from_body @ camera.body_from_optical
        centre = level_from_body @ camera.xyz_m / height_m
        rays = camera.lens.rays(_BORDER * (camera.lens.width - 1, camera.lens.height - 1)) @ level_from_optical.T
        least_down = np.linalg.norm(rays[:, :2], axis=1) / self._max_slope
        if centre[2] >= 1 or ((rays[:, 2] <= least_down).all() and level_from_optical[2, 2] < 0.5):
            return None
        ground = centre[:2] + rays[:, :2] / np.maximum(rays[:, 2], least_down)[:, None] * (1 - centre[2])
        return _LevelView(view, level_from_optical, centre, ground[:, ::-1])

    def _area(self) -> float:
        points = np.concatenate([level.outline for level in self._views])
        least, step = points.min(axis=0), np.ptp(points, axis=0).max() / _AREA_GRID
        covered = np.zeros((_AREA_GRID + 1, _AREA_GRID + 1), np.uint8)
        for level in self._views:
            cv2.fillPoly(covered, [np.rint((level.outline - least) / step).astype(np.int32)], 1)
        return float(np.count_nonzero(covered) * step**2)

    def _sample(self, level: _LevelView, rightward: Array, forward: Array) -> tuple[Array, Array]:
        """One view's colours on a grid of slopes, and the weight that each deserves."""
        lens, axes = level.view.camera.lens, level.level_from_optical
        rays = ((forward - level.centre[0])[:, None, None] * axes[0] + (1 - level.centre[2]) * axes[2]).astype(
            np.float32
        )
        rays = rays + ((rightward - level.centre[1])[:, None] * axes[1]).astype(np.float32)
        u, v = cv2.split(lens.project(rays).astype(np.float32))
        across, down = u / (lens.width - 1), v / (lens.height - 1)
        weight = (np.minimum(across, 1 - across).clip(0) * np.minimum(down, 1 - down).clip(0)) ** 3
        weight[np.add.outer(forward**2, rightward**2) > self._max_slope**2] = 0

        # A mosaic pixel spans up to a dozen camera pixels, and in an oblique view far more near than far.
        (du_row, du_column), (dv_row, dv_column) = np.gradient(u), np.gradient(v)
        halvings = (
            (np.log2(np.abs(du_row * dv_column - du_column * dv_row) + 1e-9) / 2 - _SHARPNESS)
            .clip(0, 7)
            .astype(np.int8)
        )
        halvings[weight == 0] = -1
        colours, image = np.zeros((*u.shape, 3), np.uint8), level.view.image
        for halving in range(halvings.max() + 1):
            image = cv2.pyrDown(image) if halving else image
            if (chosen := halvings == halving).any():
                sampled = cv2.remap(
                    image, u / 2**halving, v / 2**halving, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
                )
                cv2.copyTo(sampled, chosen.view(np.uint8), colours)
        return colours, weight
