"""A node's reports on `/diagnostics`."""

from collections.abc import Callable, Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from kosim_ros import qos, topics

SILENCE_S = 5.0
"""An input that is quiet for this long is reported: several groups at the slowest useful rate, one a second."""

_PERIOD_S = 1.0


def status(name: str, problem: str | None, **values: object) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
        name=f"kosim: {name}",
        message=problem or "ok",
        hardware_id="kosim",
        values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
    )


def publish_diagnostics(node: Node, statuses: Callable[[], Iterable[DiagnosticStatus]]) -> None:
    """From now on, once a second."""
    publisher = node.create_publisher(DiagnosticArray, topics.DIAGNOSTICS, qos.RECORD)

    def publish() -> None:
        message = DiagnosticArray(status=list(statuses()))
        message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    node.create_timer(_PERIOD_S, publish)
