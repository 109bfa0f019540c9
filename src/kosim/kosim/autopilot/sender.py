"""The conversation with an autopilot. It reads no clock: `poll` is told the time, on the clock of the fixes."""

from pymavlink.dialects.v20 import common as mavlink

from kosim.autopilot.feed import Feed, Withheld
from kosim.autopilot.link import Link
from kosim.autopilot.routes import ROUTES
from kosim.autopilot.settings import AutopilotSettings, Mode
from kosim.autopilot.telemetry import ATTITUDE, HEARTBEAT, POSITION, Message, Telemetry

POLL_S = 0.02
"""How often to call `poll`. The autopilot's attitude is timed no better than this."""

_HEARTBEAT_S = 1.0
# Asked for only while a stream is missing, so that a faster rate that someone else chose stays.
_STREAM_INTERVAL_US = {ATTITUDE: 50_000, POSITION: 200_000}


class _Schedule:
    """Keeps a mean period however the polls fall, and never makes up for a stall with a burst."""

    def __init__(self, period_s: float) -> None:
        self._period_ns = round(period_s * 1e9)
        self._last_ns: int | None = None

    def is_due(self, now_ns: int) -> bool:
        if self._last_ns is None or not 0 <= now_ns - self._last_ns < 2 * self._period_ns:
            self._last_ns = now_ns
        elif now_ns - self._last_ns >= self._period_ns:
            self._last_ns += self._period_ns
        else:
            return False
        return True


class Sender:
    """Give `feed` the estimates and velocities."""

    def __init__(self, mode: Mode, settings: AutopilotSettings) -> None:
        settings.check_for(mode)
        self._mode, self._settings = mode, settings
        self._telemetry = Telemetry(settings.system_id)
        self._route = ROUTES[mode](settings, self._telemetry)
        self._heartbeats, self._positions = _Schedule(_HEARTBEAT_S), _Schedule(self._route.period_s)
        self._link = Link(settings)
        self._sent = 0
        self.feed = Feed(settings)
        self.withheld: str | None = "starting"
        """Why no position is being sent. None while one is."""

    def poll(self, now_ns: int) -> None:
        for message in self._link.receive():
            self._telemetry.add(message, now_ns)
        stranger = self._stranger(now_ns)
        if self._heartbeats.is_due(now_ns):
            self._link.send(_heartbeat())
            if not stranger:
                self._ask_for_missing(now_ns)
        if stranger:
            self.withheld = stranger
        elif self._positions.is_due(now_ns):
            self._send_position(now_ns)

    def report(self) -> tuple[str | None, dict[str, object]]:
        """What is wrong, if anything, and the figures so far."""
        noise_m, limit_m = self._route.noise_m, self._route.max_noise_m
        clipped = f"the autopilot trusts us too much: it takes a noise of {noise_m:.0f} m for {limit_m:.0f} m"
        figures: dict[str, object] = {"sent": self._sent, "resets": self.feed.resets, "noise_m": round(noise_m, 1)}
        return self.withheld or (clipped if noise_m > limit_m else None), figures

    def close(self) -> None:
        self._link.close()

    def _stranger(self, now_ns: int) -> str | None:
        """Why the other end is not the autopilot that was asked for."""
        heartbeat = self._telemetry.fresh(HEARTBEAT, now_ns)
        if heartbeat is None:
            return f"no heartbeat from system {self._settings.system_id} on {self._settings.link}"
        if heartbeat.autopilot != self._route.firmware:
            known = mavlink.enums["MAV_AUTOPILOT"].get(heartbeat.autopilot)
            return f"the mode is {self._mode}, but the autopilot is {known.name if known else heartbeat.autopilot}"
        return None

    def _ask_for_missing(self, now_ns: int) -> None:
        for kind in self._route.needs:
            if self._telemetry.fresh(kind, now_ns) is None:
                interval_us = _STREAM_INTERVAL_US.get(kind, 0)
                command = mavlink.MAV_CMD_SET_MESSAGE_INTERVAL if interval_us else mavlink.MAV_CMD_REQUEST_MESSAGE
                target = self._settings.system_id, mavlink.MAV_COMP_ID_AUTOPILOT1
                self._link.send(mavlink.MAVLink_command_long_message(*target, command, 0, kind, interval_us, *[0] * 5))

    def _send_position(self, now_ns: int) -> None:
        try:
            self._link.send(self._route.position(self.feed.at(now_ns), self.feed.resets))
        except Withheld as why:
            self.withheld = str(why)
            if message := self._route.no_position(now_ns):
                self._link.send(message)
        else:
            self.withheld = None
            self._sent += 1


def _heartbeat() -> Message:
    return mavlink.MAVLink_heartbeat_message(
        type=mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
        autopilot=mavlink.MAV_AUTOPILOT_INVALID,
        base_mode=0,
        custom_mode=0,
        system_status=mavlink.MAV_STATE_ACTIVE,
        mavlink_version=3,
    )
