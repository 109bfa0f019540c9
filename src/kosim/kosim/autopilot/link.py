"""MAVLink 2 over UDP or a serial port. Reading never waits."""

import socket
from collections.abc import Iterator

from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mavlink

from kosim.autopilot.settings import AutopilotSettings
from kosim.errors import LinkError

_READ_BYTES = 4096
# So that a flooded link cannot keep the node from sending. An autopilot says a few hundred things a second.
_MAX_READS = 200


class Link:
    """Only pymavlink's ports are used: `mavlink_connection` takes the protocol's version from the environment."""

    def __init__(self, settings: AutopilotSettings) -> None:
        self._name = settings.link
        kind, _, address = settings.link.partition(":")
        try:
            if kind in ("udpin", "udpout"):
                host, _, port = address.partition(":")
                # Resolved here, because pymavlink hides the failure when it sends.
                self._port = mavutil.mavudp(f"{socket.gethostbyname(host)}:{port}", input=kind == "udpin")
            else:
                self._port = mavutil.mavserial(settings.link, settings.baud)
        except (OSError, ValueError) as error:
            raise LinkError(f"cannot open {settings.link}: {error}") from error
        self._codec = mavlink.MAVLink(self._port, settings.system_id, mavlink.MAV_COMP_ID_VISUAL_INERTIAL_ODOMETRY)
        self._codec.robust_parsing = True

    def receive(self) -> Iterator[mavlink.MAVLink_message]:
        """All that has arrived, noise and unknown messages among it."""
        for _ in range(_MAX_READS):
            try:
                data = self._port.recv(_READ_BYTES)
            except OSError as error:
                raise LinkError(f"{self._name} failed: {error}") from error
            if not data:
                return
            yield from self._codec.parse_buffer(data) or ()

    def send(self, message: mavlink.MAVLink_message) -> None:
        self._codec.send(message)

    def close(self) -> None:
        self._port.close()
