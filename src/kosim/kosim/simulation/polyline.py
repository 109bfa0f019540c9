"""A path through points, measured by the distance along it."""

import numpy as np

from kosim.arrays import Array


class Polyline:
    def __init__(self, points_m: Array) -> None:
        moved = np.linalg.norm(np.diff(points_m, axis=0), axis=1) > 1e-6
        self.points_m = points_m[np.append(True, moved)]
        legs_m = np.diff(self.points_m, axis=0)
        lengths_m = np.linalg.norm(legs_m, axis=1)
        self.directions = legs_m / lengths_m[:, None]
        self.distances_m = np.append(0.0, np.cumsum(lengths_m))
        self.length_m = float(self.distances_m[-1])

    def at(self, distance_m: float) -> Array:
        return np.array([np.interp(distance_m, self.distances_m, axis) for axis in self.points_m.T])

    def beyond(self, distance_m: float) -> Array:
        """The points still to come, which always include the last."""
        return self.points_m[min(int(np.searchsorted(self.distances_m, distance_m, "right")), len(self.directions)) :]

    def progress_m(self, position_m: Array, since_m: float, reach_m: float) -> float:
        """The distance of the nearest place within `reach_m` after `since_m`, so that a path may cross itself."""
        starts_m, ends_m = self.distances_m[:-1], self.distances_m[1:]
        offsets_m = position_m - self.points_m[:-1]
        low_m, high_m = np.maximum(starts_m, since_m), np.minimum(ends_m, since_m + reach_m)
        nearest_m = np.clip(starts_m + np.einsum("ij,ij->i", offsets_m, self.directions), low_m, high_m)
        misses_m = np.linalg.norm(offsets_m - (nearest_m - starts_m)[:, None] * self.directions, axis=1)
        within = np.flatnonzero(low_m <= high_m)
        return float(nearest_m[within[misses_m[within].argmin()]]) if len(within) else since_m
