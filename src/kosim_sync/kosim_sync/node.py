"""The view grouper node: cameras, attitude and height to `/kosim/views`."""

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, Image, Imu

from kosim.errors import InputError
from kosim.flightlog import topics as sensors
from kosim.flightlog.grouper import Grouper
from kosim.flightlog.groups import ViewGroup
from kosim.flightlog.ros_messages import Message, read_attitude, read_image, read_lens, read_stamp
from kosim.flightlog.sensor_history import GroupingSettings
from kosim.geometry.rig import load_rig
from kosim_msgs import msg
from kosim_ros import qos, topics
from kosim_ros.conversions import to_message
from kosim_ros.diagnostics import SILENCE_S, publish_diagnostics, status
from kosim_ros.parameters import SettingsNode, optional_path
from kosim_ros.readiness import announce_when_ready
from kosim_sync.heights import HeightSource, height_reader
from kosim_sync.strict import synchronize

_POLL_S = 0.05
_WARN_EVERY_S = 5.0


class GrouperSettings(GroupingSettings):
    rig: str = ""
    """The rig file. Empty for KoSim-GL's five cameras."""
    sync: Literal["tolerant", "strict"] = "tolerant"
    """`tolerant` carries on with the cameras that are left; `strict` needs all of them, through message_filters."""
    reliable: bool = False
    """Have every sensor's lost messages sent again. A driver that publishes best effort is then not heard at all."""
    reliable_images: bool = False
    """The same for the images alone, which leaves mavros audible."""
    height_source: HeightSource = "kosim"
    """What the height topic carries: our own message, mavros's `rel_alt`, or a field of mavros's `altitude`."""


class GrouperNode(SettingsNode[GrouperSettings]):
    def __init__(self) -> None:
        super().__init__("view_grouper", GrouperSettings)
        rig = load_rig(optional_path(self.settings.rig))
        self._grouper = Grouper(rig, self.settings)
        self._output = self.create_publisher(msg.ViewGroup, topics.VIEWS, qos.NEWEST)
        small_qos = qos.SENSOR if self.settings.reliable else qos.TELEMETRY
        image_qos = qos.SENSOR if self.settings.reliable or self.settings.reliable_images else qos.BEST_EFFORT
        height_type, self._read_height = height_reader(self.settings.height_source, self.get_clock())
        self._listen(Imu, sensors.IMU, self._attitude, small_qos)
        self._listen(height_type, sensors.HEIGHT, self._height, small_qos)
        for camera in rig:
            self._listen(CameraInfo, sensors.camera_info(camera), partial(self._lens, camera), small_qos)
        images = {sensors.image(camera): partial(self._image, camera) for camera in rig}
        if self.settings.sync == "strict":
            guarded = {topic: partial(self._guard, topic, take) for topic, take in images.items()}
            synchronize(self, guarded, image_qos, self.settings)
        else:
            for topic, take in images.items():
                self._listen(Image, topic, take, image_qos)
        self.create_timer(_POLL_S, lambda: self._publish(self._grouper.poll(time.monotonic_ns())))
        publish_diagnostics(self, self._camera_statuses)
        announce_when_ready(self, {self._output: 1})

    def _listen(self, kind: type, topic: str, take: Callable[[Message], None], profile: QoSProfile) -> None:
        self.create_subscription(kind, topic, partial(self._guard, topic, take), profile)

    def _guard(self, topic: str, take: Callable[[Message], None], message: Message) -> None:
        """One driver's bad message must not stop the other cameras."""
        try:
            take(message)
        except InputError as error:
            self.get_logger().warning(f"{topic}: {error}", throttle_duration_sec=_WARN_EVERY_S)

    def _lens(self, camera: str, message: CameraInfo) -> None:
        self._grouper.set_lens(camera, read_lens(message))

    def _image(self, camera: str, message: Image) -> None:
        self._publish(self._grouper.add_image(camera, read_stamp(message), read_image(message), time.monotonic_ns()))

    def _attitude(self, message: Imu) -> None:
        self._publish(self._grouper.add_attitude(read_stamp(message), read_attitude(message), time.monotonic_ns()))

    def _height(self, message: Message) -> None:
        self._publish(self._grouper.add_height(*self._read_height(message), time.monotonic_ns()))

    def _publish(self, groups: list[ViewGroup]) -> None:
        # Of several that complete at once, the embedder would only take the newest.
        if groups:
            self._output.publish(to_message(groups[-1]))

    def _camera_statuses(self) -> Iterable[DiagnosticStatus]:
        for camera, health in self._grouper.health.items():
            silent = health.last_arrival_ns is None or time.monotonic_ns() - health.last_arrival_ns > SILENCE_S * 1e9
            problem = "no frames are arriving" if silent else health.problem
            yield status(f"camera {camera}", problem, frames=health.frames, **health.drops)
