"""The message types of our bags, for `rosbags`."""

import array
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from kosim.flightlog.ros_messages import Message

IMAGE = "sensor_msgs/msg/Image"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
IMU = "sensor_msgs/msg/Imu"
NAV_SAT_FIX = "sensor_msgs/msg/NavSatFix"
HEIGHT = "kosim_msgs/msg/Height"
TRANSFORM = "geometry_msgs/msg/TransformStamped"
TRANSFORMS = "tf2_msgs/msg/TFMessage"

# The core is installed without kosim_msgs. A test holds this to that package's Height.msg.
_HEIGHT_DEFINITION = """
uint8 GROUND=0
uint8 TAKEOFF=1
uint8 SEA_LEVEL=2
uint8 ELLIPSOID=3
std_msgs/Header header
float64 height_m
float64 variance_m2
uint8 datum
"""


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(_HEIGHT_DEFINITION, HEIGHT))
    return store


def blank(type_name: str) -> Message:
    """A message of zeros, as `rclpy` makes by default and `rosbags` does not."""
    _, fields = typestore().fielddefs[type_name]
    return typestore().types[type_name](**{name: _zero(*definition) for name, definition in fields})


def serialize(message: Message) -> memoryview:
    """CDR bytes. Sequences are filled in as `rclpy` wants them, and `rosbags` wants numpy's."""
    for name, _ in typestore().fielddefs[message.__msgtype__][1]:
        if isinstance(value := getattr(message, name), array.array):
            setattr(message, name, np.asarray(value))
    return typestore().serialize_cdr(message, message.__msgtype__)


def _zero(kind: Nodetype, details: Any) -> Any:
    if kind == Nodetype.NAME:
        return blank(details)
    if kind == Nodetype.BASE:
        return "" if details[0] == "string" else 0
    if kind == Nodetype.SEQUENCE:
        return []
    (_, (element_type, _)), length = details
    return np.zeros(length, element_type)
