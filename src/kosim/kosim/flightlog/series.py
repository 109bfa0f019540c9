"""Stamped samples of one quantity, and its value between them."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from kosim.geometry.attitude import bearing_deg, wrap_deg

T = TypeVar("T")


def blend_angle_deg(before: float, after: float, share: float) -> float:
    """The angle `share` of the way along the shorter arc, in [-180, 180)."""
    return wrap_deg(before + share * wrap_deg(after - before))


def blend_heading_deg(before: float | None, after: float | None, share: float) -> float | None:
    """The same for headings, which are in [0, 360) and may be unknown."""
    return None if before is None or after is None else bearing_deg(blend_angle_deg(before, after, share))


class Series(Generic[T]):
    """Blends two samples at most `max_gap_s` apart; failing that, holds the nearest for at most `max_hold_s`."""

    def __init__(
        self, blend: Callable[[T, T, float], T], max_gap_s: float, max_hold_s: float, max_samples: int | None = None
    ) -> None:
        self._blend = blend
        self._max_gap_ns, self._max_hold_ns = round(max_gap_s * 1e9), round(max_hold_s * 1e9)
        self._stamps: deque[int] = deque(maxlen=max_samples)
        self._values: deque[T] = deque(maxlen=max_samples)

    def add(self, stamp_ns: int, value: T) -> None:
        """Append a sample. Any at or after its stamp are from before the clock went back, and are forgotten."""
        while self._stamps and self._stamps[-1] >= stamp_ns:
            self._stamps.pop()
            self._values.pop()
        self._stamps.append(stamp_ns)
        self._values.append(value)

    def spans(self, stamp_ns: int) -> bool:
        """Whether there are samples on both sides of a stamp, so that waiting for more would change nothing."""
        return bool(self._stamps) and self._stamps[0] <= stamp_ns <= self._stamps[-1]

    def at(self, stamp_ns: int) -> T | None:
        after = bisect_left(self._stamps, stamp_ns)
        if 0 < after < len(self._stamps) and self._stamps[after] != stamp_ns:
            start_ns, end_ns = self._stamps[after - 1], self._stamps[after]
            if end_ns - start_ns <= self._max_gap_ns:
                share = (stamp_ns - start_ns) / (end_ns - start_ns)
                return self._blend(self._values[after - 1], self._values[after], share)
        ages = [(abs(self._stamps[i] - stamp_ns), i) for i in (after - 1, after) if 0 <= i < len(self._stamps)]
        return self._values[min(ages)[1]] if ages and min(ages)[0] <= self._max_hold_ns else None
