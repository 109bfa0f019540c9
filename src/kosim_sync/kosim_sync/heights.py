"""The height topics that the grouper understands: our own, and mavros's as they are."""

import math
from collections.abc import Callable
from typing import Literal

from rclpy.clock import Clock
from std_msgs.msg import Float64

from kosim.errors import InputError
from kosim.flightlog.groups import Datum, Height
from kosim.flightlog.ros_messages import Message, read_height, read_stamp
from kosim_msgs import msg

HeightSource = Literal["kosim", "rel_alt", "altitude.relative", "altitude.amsl", "altitude.bottom_clearance"]
Reader = Callable[[Message], tuple[int, Height | None]]
"""From a message to its stamp and its height."""

_ALTITUDE_DATUMS = {"relative": Datum.TAKEOFF, "amsl": Datum.SEA_LEVEL, "bottom_clearance": Datum.GROUND}


def height_reader(source: HeightSource, clock: Clock) -> tuple[type, Reader]:
    """The topic's type, and how to read it."""
    if source == "kosim":
        return msg.Height, lambda message: (read_stamp(message), read_height(message))
    if source == "rel_alt":
        # It has no stamp. Climbing at 5 m/s, a link's 50 ms is a quarter of a metre.
        return Float64, lambda message: (clock.now().nanoseconds, _height(message.data, Datum.TAKEOFF))
    try:
        from mavros_msgs.msg import Altitude
    except ModuleNotFoundError as error:
        raise InputError(f"height_source {source} needs the mavros_msgs package; rel_alt does not") from error
    field = source.removeprefix("altitude.")
    return Altitude, lambda message: (read_stamp(message), _height(getattr(message, field), _ALTITUDE_DATUMS[field]))


def _height(height_m: float, datum: Datum) -> Height | None:
    """MAVLink marks what is unknown with NaN, or a clearance with a negative number."""
    known = math.isfinite(height_m) and (datum is not Datum.GROUND or height_m >= 0)
    return Height(float(height_m), datum) if known else None
