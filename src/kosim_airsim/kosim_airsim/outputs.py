"""The topics of a vehicle's sensors, and of the simulator's truth."""

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, Imu, NavSatFix

from kosim.flightlog import topics
from kosim.flightlog.groups import ViewGroup
from kosim.flightlog.ros_messages import write_camera_info, write_height, write_image, write_imu, write_truth
from kosim.geometry.rig import Rig
from kosim.simulation.sensors import Capture
from kosim_msgs.msg import Height
from kosim_ros import qos


class Outputs:
    def __init__(self, node: Node, rig: Rig) -> None:
        self._images = {name: node.create_publisher(Image, topics.image(name), qos.SENSOR) for name in rig}
        self._lenses = {name: node.create_publisher(CameraInfo, topics.camera_info(name), qos.SENSOR) for name in rig}
        self._imu = node.create_publisher(Imu, topics.IMU, qos.SENSOR)
        self._height = node.create_publisher(Height, topics.HEIGHT, qos.SENSOR)
        self._truth_fix = node.create_publisher(NavSatFix, topics.TRUTH_FIX, qos.RECORD)
        self._truth_imu = node.create_publisher(Imu, topics.TRUTH_IMU, qos.RECORD)

    def unheard(self) -> list[str]:
        """The sensors' topics that nobody listens to."""
        sensors = (*self._images.values(), *self._lenses.values(), self._imu, self._height)
        return [publisher.topic_name for publisher in sensors if not publisher.get_subscription_count()]

    def publish(self, capture: Capture) -> None:
        self._truth_fix.publish(write_truth(NavSatFix(), capture.truth))
        self._truth_imu.publish(write_imu(Imu(), capture.truth.stamp_ns, capture.truth.attitude))
        self.publish_sensors(capture.group)

    def publish_sensors(self, group: ViewGroup) -> None:
        """The images go last, so that a group is complete as soon as they are in."""
        self._imu.publish(write_imu(Imu(), group.stamp_ns, group.attitude))
        if group.height:
            self._height.publish(write_height(Height(), group.stamp_ns, group.height))
        for view in group.views:
            self._lenses[view.camera.name].publish(write_camera_info(CameraInfo(), group.stamp_ns, view.camera))
            self._images[view.camera.name].publish(write_image(Image(), group.stamp_ns, view))
