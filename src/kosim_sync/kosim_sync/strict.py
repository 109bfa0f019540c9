"""`sync:=strict`: message_filters decides which images belong together, and lets only complete sets through."""

from collections.abc import Callable, Mapping

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image

from kosim.errors import InputError
from kosim.flightlog.sensor_history import GroupingSettings


def synchronize(
    node: Node, takers: Mapping[str, Callable[[Image], None]], profile: QoSProfile, settings: GroupingSettings
) -> None:
    """Call each image topic's taker with its part of every complete set."""
    try:
        from message_filters import ApproximateTimeSynchronizer, Subscriber
    except ModuleNotFoundError as error:
        raise InputError("sync:=strict needs the message_filters package of a full ROS 2") from error

    def deliver(*images: Image) -> None:
        for take, image in zip(takers.values(), images, strict=True):
            take(image)

    subscribers = [Subscriber(node, Image, topic, qos_profile=profile) for topic in takers]
    # The spread has to be strictly under the slop, and the largest that we allow must pass.
    slop_s = settings.max_spread_s + 1e-6
    ApproximateTimeSynchronizer(subscribers, queue_size=settings.max_pending, slop=slop_s).registerCallback(deliver)
