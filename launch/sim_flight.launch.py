"""Fly a route in the embedded simulator, or in AirSim, and score the fixes. It ends by itself."""

from functools import partial

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import Shutdown
from launch.events.process import ProcessExited

from kosim.errors import KosimError
from kosim_bringup.flight import FlightArguments, prepare
from kosim_bringup.graph import failure
from kosim_bringup.launching import describe


def _node_exited(executable: str, event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    # Only an exception makes `ros2 launch` exit with an error.
    if problem := failure(executable, event.returncode):
        raise KosimError(problem)
    return Shutdown(reason="the flight is scored")


def generate_launch_description() -> LaunchDescription:
    return describe(FlightArguments, prepare, lambda node: {"on_exit": partial(_node_exited, node.executable)})
