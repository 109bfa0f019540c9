"""A pymavlink peer on loopback that plays an autopilot, and a straight flight to feed it."""

import math

import numpy as np
import pyproj
from pymavlink import mavutil
from pymavlink.dialects.v20 import common as mavlink

from kosim.autopilot.prediction import Velocity
from kosim.flightlog.estimates import Estimate, Fix, State

EARTH = pyproj.Geod(ellps="WGS84")
LAT_DEG, LON_DEG = 36.35, 127.38
START_NS = 1_800_000_000 * 10**9
FIRMWARE = {"px4": 12, "ardupilot_extnav": 3, "ardupilot_gps": 3}
POSITIONS = {"px4": "GLOBAL_POSITION_SENSOR", "ardupilot_extnav": "ODOMETRY", "ardupilot_gps": "GPS_INPUT"}
ORIGIN_E7 = 363_200_000, 1_273_400_000
"""Some 5 km from the flight, where a wrong model of the Earth shows."""


def stamp(time_s):
    return START_NS + round(time_s * 1e9)


def place(time_s, course_deg=90.0, speed_m_s=15.0):
    lon_deg, lat_deg, _ = EARTH.fwd(LON_DEG, LAT_DEG, course_deg, speed_m_s * time_s)
    return lat_deg, lon_deg


def distance_m(one, other):
    return EARTH.inv(one[1], one[0], other[1], other[0])[2]


def answer(time_s, course_deg=90.0, heading_deg=None, sigma_m=2.0, north_m=0.0):
    """The localizer's estimate and velocity for an exposure. The fix is `north_m` off."""
    lat_deg, lon_deg = place(time_s, course_deg)
    covariance = np.diag([sigma_m**2 / 4, sigma_m**2, 0.25, 9.0])
    heading_deg = course_deg if heading_deg is None else heading_deg
    fix = Fix(lat_deg + north_m / 111e3, lon_deg, heading_deg, 300.0, covariance, 10.0)
    velocity = 15.0 * np.array([math.sin(math.radians(course_deg)), math.cos(math.radians(course_deg))])
    return Estimate(stamp(time_s), State.TRACKING, fix), Velocity(stamp(time_s), velocity, np.eye(2))


def position_of(message, origin_e7=ORIGIN_E7):
    """Latitude and longitude as the autopilot would read them. ArduPilot's local metres are on a sphere."""
    if message.get_type() != "ODOMETRY":
        return message.lat / 1e7, message.lon / 1e7
    north_e7 = message.x / 0.011131884502145034
    east_e7 = message.y / 0.011131884502145034 / math.cos(math.radians((origin_e7[0] + north_e7 / 2) / 1e7))
    return (origin_e7[0] + north_e7) / 1e7, (origin_e7[1] + east_e7) / 1e7


class Peer:
    """Like ArduPilot on a fresh port, it sends only heartbeats until it is asked for more."""

    def __init__(self, mode, system_id=1):
        self.firmware, self.kind = FIRMWARE[mode], POSITIONS[mode]
        self.port = mavutil.mavudp("127.0.0.1:0", input=True)
        self.address = self.port.port.getsockname()
        self.link = f"udpout:127.0.0.1:{self.address[1]}"
        self.mav = mavlink.MAVLink(self.port, system_id, 1)
        self.heard, self.streams = [], set()
        self.origin_e7, self.turn_deg_s, self.roll_rad = ORIGIN_E7, 0.0, 0.3

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.port.close()

    def speak(self, boot_s):
        boot_ms, rate = round(boot_s * 1000), math.radians(self.turn_deg_s)
        self.mav.heartbeat_send(mavlink.MAV_TYPE_QUADROTOR, self.firmware, 0, 0, 4)
        if 30 in self.streams:
            # A level turn, banked. Its yaw is nonsense, as we are to use none of it.
            rates = 0.0, rate * math.sin(self.roll_rad), rate * math.cos(self.roll_rad)
            self.mav.attitude_send(boot_ms, self.roll_rad, 0.0, boot_s % 3, *rates)
        if 33 in self.streams:
            self.mav.global_position_int_send(boot_ms, 0, 0, 380_000, 290_000, 0, 0, 0, 0)

    def listen(self):
        """Take all that was sent before now, which a datagram to ourselves marks."""
        self.port.port.sendto(b"end", self.address)
        while self.port.select(60) and (data := self.port.recv()) != b"end":
            for message in self.mav.parse_buffer(data) or ():
                self.heard.append(message)
                if message.get_type() == "COMMAND_LONG":
                    self._obey(message)
        self.port.clients.discard(self.address)

    def positions(self):
        return [each for each in self.heard if each.get_type() == self.kind and getattr(each, "fix_type", 3) == 3]

    def _obey(self, command):
        assert (command.target_system, command.target_component) == (self.mav.srcSystem, 1)
        if command.command == 511 and command.param2 > 0:
            self.streams.add(command.param1)
        if command.command == 512 and command.param1 == 49 and self.origin_e7:
            self.mav.gps_global_origin_send(*self.origin_e7, 80_000)
