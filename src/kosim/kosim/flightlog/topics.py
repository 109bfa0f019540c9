"""The names of the topics and frames that both bags and nodes use."""

import re

from kosim.errors import InputError

IMU = "/kosim/imu"
HEIGHT = "/kosim/height"
TRUTH_FIX = "/kosim/truth/fix"
TRUTH_IMU = "/kosim/truth/imu"
TF_STATIC = "/tf_static"

BODY_FRAME = "base_link"


def image(camera: str) -> str:
    return f"{_namespace(camera)}/image_raw"


def camera_info(camera: str) -> str:
    return f"{_namespace(camera)}/camera_info"


def optical_frame(camera: str) -> str:
    return f"{camera}_optical"


def camera_of(topic: str) -> str | None:
    """The camera whose image topic this is, if it is one."""
    match = re.fullmatch(r"/kosim/cam/(\w+)/image_raw", topic)
    return match[1] if match else None


def _namespace(camera: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", camera):
        raise InputError(f"camera {camera!r} cannot name a ROS topic; use a letter, then letters, digits and _")
    return f"/kosim/cam/{camera}"
