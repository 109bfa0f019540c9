"""What the autopilot says of itself. Its horizontal position is never read."""

import math
from typing import TypeAlias

from pymavlink.dialects.v20 import common as mavlink

from kosim.autopilot.prediction import Prediction
from kosim.flightlog.series import Series
from kosim.geometry.attitude import bearing_deg

Message: TypeAlias = mavlink.MAVLink_message

ATTITUDE, POSITION, ORIGIN = (
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN,
)
HEARTBEAT = mavlink.MAVLINK_MSG_ID_HEARTBEAT

# Three heartbeats, and two messages at ArduPilot's usual stream rates of 4 and 2 Hz. The origin is sent only once.
_FRESH_S = {HEARTBEAT: 3.5, ATTITUDE: 0.5, POSITION: 1.0, ORIGIN: math.inf}
# The longest that a fix is carried forward, at the node's 50 polls a second, and as much again.
_MAX_TURN_SAMPLES = 500


class Telemetry:
    """Messages are timed by their arrival."""

    def __init__(self, system_id: int) -> None:
        self._source = system_id, mavlink.MAV_COMP_ID_AUTOPILOT1
        self._latest: dict[int, tuple[int, Message]] = {}
        self._turned_deg = 0.0
        self._turns = _no_turns()

    def add(self, message: Message, now_ns: int) -> None:
        kind = message.get_msgId()
        if kind not in _FRESH_S or (message.get_srcSystem(), message.get_srcComponent()) != self._source:
            return
        if kind == HEARTBEAT and self.fresh(HEARTBEAT, now_ns) is None:
            # It may have restarted meanwhile, with another origin.
            self._latest.pop(ORIGIN, None)
        if kind == ATTITUDE:
            if not math.isfinite(message.roll + message.pitch + message.pitchspeed + message.yawspeed):
                return
            self._turn(message, now_ns)
        self._latest[kind] = now_ns, message

    def fresh(self, kind: int, now_ns: int) -> Message | None:
        arrival_ns, message = self._latest.get(kind, (now_ns, None))
        return message if abs(now_ns - arrival_ns) <= _FRESH_S[kind] * 1e9 else None

    def heading_deg(self, prediction: Prediction) -> float | None:
        """The fix's heading, plus what the gyros say that the vehicle has turned since. None if they do not."""
        then_deg, now_deg = self._turns.at(prediction.exposure_ns), self._turns.at(prediction.stamp_ns)
        if then_deg is None or now_deg is None:
            return None
        return bearing_deg(prediction.exposure_heading_deg + now_deg - then_deg)

    def _turn(self, attitude: Message, now_ns: int) -> None:
        """Add up the rates. The autopilot's yaw would not do: it jumps when it takes up ours."""
        _, before = self._latest.get(ATTITUDE, (now_ns, attitude))
        elapsed_s = (attitude.time_boot_ms - before.time_boot_ms) / 1e3
        if elapsed_s < 0:
            # It has restarted.
            self._latest.pop(ORIGIN, None)
        if 0 <= elapsed_s <= _FRESH_S[ATTITUDE]:
            self._turned_deg += elapsed_s * (_heading_rate_deg_s(before) + _heading_rate_deg_s(attitude)) / 2
        else:
            self._turns = _no_turns()
        self._turns.add(now_ns, self._turned_deg)


def _no_turns() -> Series[float]:
    gap_s = _FRESH_S[ATTITUDE]
    return Series(lambda before, after, share: before + share * (after - before), gap_s, gap_s, _MAX_TURN_SAMPLES)


def _heading_rate_deg_s(attitude: Message) -> float:
    about_vertical = attitude.pitchspeed * math.sin(attitude.roll) + attitude.yawspeed * math.cos(attitude.roll)
    return math.degrees(about_vertical / math.cos(attitude.pitch))
