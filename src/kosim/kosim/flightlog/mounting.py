"""A camera's place on the body as a ROS transform, which is how a bag carries its rig."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from kosim.flightlog import topics
from kosim.flightlog.ros_messages import Message, write_header
from kosim.geometry.attitude import FRD_FROM_FLU, Attitude
from kosim.geometry.camera import Camera, Lens


def write_mounting(message: Message, stamp_ns: int, camera: Camera) -> Message:
    """Fill in a `TransformStamped` from the body's frame to the camera's optical frame."""
    message.child_frame_id = topics.optical_frame(camera.name)
    t, q = message.transform.translation, message.transform.rotation
    t.x, t.y, t.z = map(float, FRD_FROM_FLU.T @ camera.xyz_m)
    q.x, q.y, q.z, q.w = map(float, Rotation.from_matrix(FRD_FROM_FLU.T @ camera.body_from_optical).as_quat())
    return write_header(message, stamp_ns)


def read_mounting(transforms: Mapping[str, Message], frame: str, name: str, lens: Lens) -> Camera | None:
    """The camera whose optical frame is `frame`, from transforms by child frame. None if they do not reach the body."""
    unused = dict(transforms)
    rotation, position_m = Rotation.identity(), np.zeros(3)
    while frame != topics.BODY_FRAME:
        if frame not in unused:
            return None
        link = unused.pop(frame)
        t, q = link.transform.translation, link.transform.rotation
        step = Rotation.from_quat([q.x, q.y, q.z, q.w])
        rotation, position_m = step * rotation, step.apply(position_m) + np.array([t.x, t.y, t.z])
        frame = link.header.frame_id
    x_m, y_m, z_m = map(float, FRD_FROM_FLU @ position_m)
    unturned = Camera(name, lens, (x_m, y_m, z_m), 0.0, 0.0, 0.0)
    # Looking straight down, yaw and roll turn about one axis. SciPy warns of it, but either split is the same mounting.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        angles = Attitude.from_ned(FRD_FROM_FLU @ rotation.as_matrix() @ unturned.body_from_optical.T)
    return replace(unturned, yaw_deg=angles.heading_deg or 0.0, pitch_deg=angles.pitch_deg, roll_deg=angles.roll_deg)
