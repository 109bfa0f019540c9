"""Localize from a real vehicle's cameras and mavros, until stopped. A node that dies is started again."""

from launch import LaunchDescription

from kosim_bringup.launching import describe
from kosim_bringup.onboard import OnboardArguments, prepare

# So that a node that cannot start, as with an unplugged serial link, does not take a core from the others.
_RESPAWN_DELAY_S = 2.0


def generate_launch_description() -> LaunchDescription:
    return describe(OnboardArguments, prepare, lambda _: {"respawn": True, "respawn_delay": _RESPAWN_DELAY_S})
