"""Where rays meet the terrain."""

import numpy as np

from kosim.arrays import Array
from kosim.geometry.raster import Raster

HORIZON_M = 30_000.0
_MAX_STEPS = 128
_REFINEMENTS = 6
_TOLERANCE_M = 0.005


class Surface:
    """A terrain model that carries on level beyond its edges; with none, a plane at elevation zero."""

    def __init__(self, terrain: Raster | None = None) -> None:
        self.terrain = terrain or Raster(np.zeros((1, 1), np.float32), 0.0, 0.0, 1.0)
        self._low_m, self._high_m = float(self.terrain.values.min()), float(self.terrain.values.max())

    def ground_m(self, position_m: Array) -> Array:
        return self.terrain.sample(np.asarray(position_m, float)[..., :2])

    def ranges_m(self, origin_m: Array, rays: Array) -> Array:
        """How far each of N x 3 unit rays (east, north, up) goes before it first lands; `HORIZON_M` if it does not."""
        descent = np.maximum(-rays[:, 2], 1e-9)
        far = np.clip((origin_m[2] - self._low_m) / descent, 0.0, HORIZON_M)
        if self._low_m == self._high_m:
            return far
        near = np.clip((origin_m[2] - self._high_m) / descent, 0.0, HORIZON_M)

        def clearance_m(ranges_m: Array, which: Array) -> Array:
            points = origin_m + ranges_m[:, None] * rays[which]
            return points[:, 2] - self.ground_m(points)

        # March until each ray is bracketed. Steps lengthen with range, as the pixels' footprints do.
        sideways_m = float(((far - near) * np.hypot(rays[:, 0], rays[:, 1])).max())
        steps = int(np.clip(np.ceil(sideways_m / (2 * self.terrain.resolution_m)), 1, _MAX_STEPS))
        start, growth = near + 1.0, (far + 1.0) / (near + 1.0)
        flying = np.arange(len(rays))
        above, below = clearance_m(near, flying), np.zeros(len(rays))
        for step in range(1, steps + 1):
            reach = start[flying] * growth[flying] ** (step / steps) - 1.0
            clearance = clearance_m(reach, flying)
            down = clearance <= 0
            far[flying[down]], below[flying[down]] = reach[down], clearance[down]
            flying = flying[~down]
            near[flying], above[flying] = reach[~down], clearance[~down]

        # False position closes each bracket.
        ranges, rough = far.copy(), np.flatnonzero((below < 0) & (above > 0))
        ranges[above <= 0] = near[above <= 0]
        for _ in range(_REFINEMENTS):
            share = above[rough] / (above[rough] - below[rough])
            ranges[rough] = near[rough] + share * (far[rough] - near[rough])
            clearance = clearance_m(ranges[rough], rough)
            for side, end, gap in ((clearance > 0, near, above), (clearance < 0, far, below)):
                end[rough[side]], gap[rough[side]] = ranges[rough[side]], clearance[side]
            rough = rough[np.abs(clearance) > _TOLERANCE_M]
            if not len(rough):
                break
        return np.where(ranges > HORIZON_M - 1.0, HORIZON_M, ranges)
