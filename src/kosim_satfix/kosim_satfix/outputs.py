"""Every topic that the pose node publishes."""

import time
from importlib.util import find_spec

from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from rclpy.node import Node
from sensor_msgs.msg import NavSatFix
from std_msgs.msg import Float64

from kosim.flightlog.estimates import Estimate
from kosim.geometry.attitude import Attitude
from kosim.geometry.geodesy import LocalGrid
from kosim.localization.messages import Outcome
from kosim_msgs import msg
from kosim_ros import estimates, qos, topics
from kosim_ros.conversions import to_message
from kosim_ros.diagnostics import SILENCE_S, publish_diagnostics, status
from kosim_ros.readiness import announce_when_ready


class Outputs:
    def __init__(self, node: Node, grid: LocalGrid) -> None:
        self._prior = node.create_publisher(msg.Prior, topics.PRIOR, qos.NEWEST)
        self._estimate = node.create_publisher(msg.Estimate, topics.ESTIMATE, qos.RECORD)
        self._fix = node.create_publisher(NavSatFix, topics.FIX, qos.RECORD)
        self._heading = node.create_publisher(Float64, topics.HEADING, qos.RECORD)
        self._odom = node.create_publisher(Odometry, topics.ODOM, qos.RECORD)
        self._geopose = None
        if find_spec("geographic_msgs"):
            from geographic_msgs.msg import GeoPoseStamped

            self._geopose = node.create_publisher(GeoPoseStamped, topics.GEOPOSE, qos.RECORD)
        origin = node.create_publisher(NavSatFix, topics.ORIGIN, qos.LATCHED)
        origin.publish(estimates.origin_message(grid, node.get_clock().now().nanoseconds))
        self._latest: Estimate | None = None
        self._latest_at_s = 0.0
        self._groups = self._fixes = 0
        publish_diagnostics(node, lambda: [self._status()])
        # The embedder and the retriever both listen to the prior.
        announce_when_ready(node, {self._prior: 2, self._fix: 1, self._estimate: 1})

    def publish(self, outcome: Outcome, attitude: Attitude | None) -> None:
        estimate, fix = outcome.estimate, outcome.estimate.fix
        # First, so that the earlier stages have it before anything that answers a fix reaches them.
        self._prior.publish(to_message(outcome.prior))
        self._fix.publish(estimates.fix_message(estimate))
        self._estimate.publish(estimates.estimate_message(estimate))
        if outcome.prior.tracking:
            self._odom.publish(estimates.odometry_message(outcome))
        if fix:
            self._heading.publish(Float64(data=float(fix.heading_deg)))
        if fix and attitude and self._geopose:
            self._geopose.publish(estimates.write_geopose(self._geopose.msg_type(), estimate.stamp_ns, fix, attitude))
        self._latest, self._latest_at_s = estimate, time.monotonic()
        self._groups += 1
        self._fixes += fix is not None

    def _status(self) -> DiagnosticStatus:
        counts = {"groups": self._groups, "fixes": self._fixes}
        if self._latest is None or time.monotonic() - self._latest_at_s > SILENCE_S:
            return status("fix", "no groups are arriving", **counts)
        problem = f"no fix: {self._latest.reason.value}" if self._latest.reason else None
        return status("fix", problem, state=self._latest.state.value, **counts)
