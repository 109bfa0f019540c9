"""A camera placed in a world. Worlds draw pinhole images; a lens's distortion is applied to them here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.geometry.attitude import Attitude
from kosim.geometry.camera import Camera, Lens
from kosim.geometry.geodesy import LocalGrid

# A pinhole image cannot hold a fisheye's whole view: rays beyond this tangent (76 degrees) stay black.
_MAX_TANGENT = 4.0


def swap_ned_enu(vectors: Array) -> Array:
    """North-east-down to east-north-up, or back, along the last axis."""
    return np.asarray(vectors, float)[..., [1, 0, 2]] * (1.0, 1.0, -1.0)


@dataclass(frozen=True)
class Viewpoint:
    lens: Lens
    """Free of distortion."""
    origin_m: Array
    axes: Array
    """Rows: the optical frame's right, down and forward, in east-north-up."""

    def rays(self, pixels: Array) -> Array:
        """Unit rays in the world through N x 2 pixels."""
        lens = self.lens
        rays = ((pixels - (lens.cx, lens.cy)) / (lens.fx, lens.fy)) @ self.axes[:2] + self.axes[2]
        return rays / np.sqrt(np.einsum("ij,ij->i", rays, rays))[:, None]

    def project(self, points_m: Array) -> tuple[Array, Array]:
        """The pixels of points in the world, and their depths along the optical axis."""
        optical = (points_m - self.origin_m) @ self.axes.T
        return self.lens.project(optical), optical[..., 2]

    def lowered(self, by_m: float) -> "Viewpoint":
        """The view of a layer that floats `by_m` above the ground."""
        return replace(self, origin_m=self.origin_m - (0.0, 0.0, by_m))


def photograph(
    draw: Callable[[Viewpoint], Array], grid: LocalGrid, camera: Camera, position_enu_m: Array, attitude: Attitude
) -> Array:
    """The image of `camera` on a body at this pose, in a world that `draw` pictures."""
    grid_heading_deg = (attitude.heading_deg or 0.0) - grid.convergence_deg(position_enu_m)
    ned_from_body = replace(attitude, heading_deg=grid_heading_deg).ned_from_body
    origin_m = position_enu_m + swap_ned_enu(ned_from_body @ camera.xyz_m)
    axes = swap_ned_enu((ned_from_body @ camera.body_from_optical).T)
    if camera.lens.is_pinhole:
        return draw(Viewpoint(camera.lens, origin_m, axes))
    pinhole, lookup = _undistorted(camera.lens)
    return cv2.remap(draw(Viewpoint(pinhole, origin_m, axes)), lookup[..., 0], lookup[..., 1], cv2.INTER_LINEAR)


@lru_cache(maxsize=16)
def _undistorted(lens: Lens) -> tuple[Lens, Array]:
    """A pinhole that sees all that `lens` does, and where each of the lens's pixels lies in its image."""
    pixels = np.dstack(np.meshgrid(np.arange(lens.width), np.arange(lens.height))).reshape(-1, 2)
    tangents, focal = lens.rays(pixels)[:, :2], np.array([lens.fx, lens.fy])
    low = np.maximum(tangents.min(axis=0), -_MAX_TANGENT) * focal - 1
    width, height = np.ceil(np.minimum(tangents.max(axis=0), _MAX_TANGENT) * focal + 2 - low).astype(int)
    lookup = (tangents * focal - low).reshape(lens.height, lens.width, 2).astype(np.float32)
    return Lens(int(width), int(height), lens.fx, lens.fy, -float(low[0]), -float(low[1])), lookup
