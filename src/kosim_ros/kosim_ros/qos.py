"""Quality of service. Our own topics are reliable: a large best-effort message rarely arrives whole."""

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

NEWEST = QoSProfile(depth=1)
"""Between stages: one that is slow skips to the newest group, so no backlog can form."""

SENSOR = QoSProfile(depth=5)
BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For hearing a sensor whatever its driver offers."""

TELEMETRY = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
"""The same for small, fast messages such as mavros's, with room for all that come while images are decoded."""

RECORD = QoSProfile(depth=100)
"""Small messages, of which a listener wants every one."""

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)

ROLL_CALL = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
"""Latched, with room for one message from each of many nodes."""
