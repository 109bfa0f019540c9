"""What the sensors give the localizer."""

from dataclasses import dataclass
from enum import Enum

from kosim.arrays import Array
from kosim.geometry.attitude import Attitude
from kosim.geometry.camera import Camera


class Datum(Enum):
    """What a height is measured from."""

    GROUND = 0
    TAKEOFF = 1
    SEA_LEVEL = 2
    ELLIPSOID = 3


@dataclass(frozen=True)
class Height:
    height_m: float
    datum: Datum = Datum.GROUND
    variance_m2: float | None = None


@dataclass(frozen=True)
class View:
    camera: Camera
    image: Array
    """Rows x columns x RGB, uint8, of the lens's size."""


@dataclass(frozen=True)
class ViewGroup:
    """The views of one instant. Attitude and height are None when unknown."""

    stamp_ns: int
    views: tuple[View, ...]
    attitude: Attitude | None
    height: Height | None
