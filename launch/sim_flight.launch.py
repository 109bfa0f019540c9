"""Fly a route in the embedded simulator, or in AirSim, and score the fixes. It ends by itself."""

from contextlib import ExitStack
from functools import partial

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnShutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node

from kosim.errors import KosimError
from kosim.settings import validate
from kosim_bringup.flight import FlightArguments, prepare
from kosim_bringup.graph import failure


def _node_exited(executable: str, event: ProcessExited, context: LaunchContext) -> Action | None:
    if context.is_shutdown:
        return None
    # Only an exception makes `ros2 launch` exit with an error.
    if problem := failure(executable, event.returncode):
        raise KosimError(problem)
    return Shutdown(reason="the flight is scored")


def _start(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in FlightArguments.model_fields}
    held = ExitStack()
    flight = held.enter_context(prepare(validate(FlightArguments, given, "argument")))
    nodes = [
        Node(
            package=node.package,
            executable=node.executable,
            parameters=[str(parameters)],
            additional_env=flight.environment,
            output="screen",
            on_exit=partial(_node_exited, node.executable),
        )
        for node, parameters in flight.nodes
    ]
    return [RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: held.close())), *nodes]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=field.default, description=field.description)
        for name, field in FlightArguments.model_fields.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=_start)])
