"""Orientation: the aircraft convention used throughout the core, and its conversion to and from ROS's."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kosim.arrays import Array

Quaternion = tuple[float, float, float, float]
"""x, y, z, w."""

_ENU_FROM_NED = np.array([[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]])
FRD_FROM_FLU = np.diag([1.0, -1.0, -1.0])


def wrap_deg(angle_deg: float) -> float:
    """The same angle in [-180, 180)."""
    return bearing_deg(angle_deg + 180.0) - 180.0


def bearing_deg(angle_deg: float) -> float:
    """The same angle in [0, 360)."""
    return angle_deg % 360.0 % 360.0  # Once would round a tiny negative angle up to 360.


def rotation(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Array:
    """The matrix of intrinsic yaw, pitch and roll between two forward-right-down frames: parent from child."""
    return Rotation.from_euler("ZYX", [yaw_deg, pitch_deg, roll_deg], degrees=True).as_matrix()


def ground_from_level(heading_deg: float) -> Array:
    """The 2 x 2 matrix that turns (right, forward) of a level body into (east, north)."""
    cos, sin = np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg))
    return np.array([[cos, sin], [-sin, cos]])


@dataclass(frozen=True)
class Attitude:
    """Right wing down, nose up, and clockwise from true north. The heading is None with no compass."""

    roll_deg: float
    pitch_deg: float
    heading_deg: float | None

    @property
    def level_from_body(self) -> Array:
        """Into the frame that shares the body's heading and has z straight down."""
        return rotation(0.0, self.pitch_deg, self.roll_deg)

    @property
    def ned_from_body(self) -> Array:
        """Into north-east-down. An unknown heading counts as north."""
        return rotation(self.heading_deg or 0.0, self.pitch_deg, self.roll_deg)

    @classmethod
    def from_ned(cls, ned_from_body: Array) -> "Attitude":
        heading, pitch, roll = Rotation.from_matrix(ned_from_body).as_euler("ZYX", degrees=True)
        return cls(float(roll), float(pitch), bearing_deg(float(heading)))

    @classmethod
    def from_down(cls, down: Array) -> "Attitude":
        """The roll and pitch of a body on which this vector points straight down."""
        forward, right, below = down.tolist()
        roll, pitch = np.arctan2(right, below), np.arctan2(-forward, np.hypot(right, below))
        return cls(float(np.degrees(roll)), float(np.degrees(pitch)), None)

    @classmethod
    def from_ros(cls, enu_from_flu: Quaternion) -> "Attitude":
        """From a REP 103 orientation: a forward-left-up body in east-north-up."""
        return cls.from_ned(_ENU_FROM_NED.T @ Rotation.from_quat(enu_from_flu).as_matrix() @ FRD_FROM_FLU.T)

    def to_ros(self) -> Quaternion:
        x, y, z, w = Rotation.from_matrix(_ENU_FROM_NED @ self.ned_from_body @ FRD_FROM_FLU).as_quat()
        return float(x), float(y), float(z), float(w)
