"""The flight that the bridge flies, with no sockets and no waiting."""

from collections.abc import Iterator
from dataclasses import dataclass

from kosim.errors import InputError
from kosim.flightlog.groups import View
from kosim.geometry.rig import Rig
from kosim.simulation.multirotor import Multirotor, Task, course_of
from kosim.simulation.route import Route
from kosim.simulation.sensors import Capture, ExactState, SensorNoise, Sensors
from kosim.simulation.world import World

START_NS = 1_750_000_000 * 10**9
"""Every such flight starts at this Unix time, so that it is the same flight each time."""

_REALISTIC = SensorNoise()


@dataclass(frozen=True)
class Flight:
    """Views are rendered as the captures are read. Reading them again gives the same captures."""

    world: World
    rig: Rig
    states: tuple[ExactState, ...]
    noise: SensorNoise
    seed: int

    def __len__(self) -> int:
        return len(self.states)

    def __iter__(self) -> Iterator[Capture]:
        sensors, world = Sensors(self.noise, self.seed), self.world
        for state in self.states:
            pose = state.position_enu_m, state.attitude(world.grid)
            views = tuple(View(camera, world.render(camera, *pose)) for camera in self.rig.values())
            yield sensors.capture(world.grid, state, views)


def fly(
    world: World, rig: Rig, route: Route, rate_hz: float = 2.0, noise: SensorNoise = _REALISTIC, seed: int = 0
) -> Flight:
    if not 0 < rate_hz <= 1000:
        raise InputError(f"the rate must be above 0 and at most 1000 groups a second, not {rate_hz}")
    vehicle, path = Multirotor(world), route.path_ned
    vehicle.place(path.at(0.0), course_of(path.directions[0]))
    vehicle.task = Task(path, route.speed_mps, faces_forward=True)
    states: list[ExactState] = []
    while vehicle.task:
        position_m, range_m = vehicle.position_enu_m, vehicle.range_m
        if range_m < 0.1:
            raise InputError(
                f"the route meets the ground at {position_m[0]:.0f} m east, {position_m[1]:.0f} m north; "
                "its heights are above the launch point, so raise them"
            )
        states.append(ExactState(START_NS + round(len(states) * 1e9 / rate_hz), position_m, vehicle.attitude, range_m))
        vehicle.advance(1 / rate_hz)
    return Flight(world, rig, tuple(states), noise, seed)
