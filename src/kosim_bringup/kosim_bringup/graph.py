"""The one list of nodes and their parameters. The launch file and the runner both start exactly this."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from kosim.autopilot.settings import Mode
from kosim.localization.settings import LocalizerSettings
from kosim_bringup.vehicle import Vehicle
from kosim_ros import topics

Parameters = dict[str, object]


@dataclass(frozen=True)
class NodeSpec:
    package: str
    executable: str
    """Also the node's name."""
    parameters: Parameters
    remappings: dict[str, str] = field(default_factory=dict)
    """The topic to use in place of each of the node's own."""

    def write_parameters(self, folder: Path) -> Path:
        """As JSON, which is YAML in which text is always quoted, so that ROS never takes it for a number."""
        path = folder / f"{self.executable}.yaml"
        content = {self.executable: {"ros__parameters": self.parameters}}
        path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        return path


@dataclass(frozen=True)
class Flight:
    nodes: list[tuple[NodeSpec, Path]]
    """Each with its parameter file."""
    environment: dict[str, str]
    """To add to each node's."""

    @classmethod
    def of(cls, nodes: list[NodeSpec], folder: Path, environment: dict[str, str]) -> "Flight":
        """Write the parameter files into `folder`."""
        # OpenBLAS's idle threads spin, and six processes' worth of them starve a small computer.
        return cls([(node, node.write_parameters(folder)) for node in nodes], environment | {"OMP_NUM_THREADS": "1"})


def localization_nodes(map_folder: Path, rig: str, sync: str, settings: LocalizerSettings) -> list[NodeSpec]:
    """From the sensors' topics to `/kosim/fix`."""
    # The stages already run side by side; more threads would only fight over the cores.
    stage: Parameters = {"encoder.threads": 1}
    for group, values in settings.model_dump(exclude_unset=True).items():
        stage |= {f"{group}.{name}": value for name, value in values.items()}
    return [
        NodeSpec("kosim_sync", "view_grouper", {"rig": rig, "sync": sync, "reliable": True}),
        NodeSpec("kosim_embedding", "embedder", stage),
        NodeSpec("kosim_retrieval", "retriever", stage | {"map": str(map_folder)}),
        NodeSpec("kosim_satfix", "satfix", stage | {"map": str(map_folder)}),
    ]


def flight_nodes(
    bridge: Parameters, scorer: Parameters, map_folder: Path, rig: str, sync: str, settings: LocalizerSettings
) -> list[NodeSpec]:
    """A simulated flight, scored. The bridge takes off once all the others are listening."""
    listeners = [
        *localization_nodes(map_folder, rig, sync, settings),
        NodeSpec("kosim_bringup", "scorer", scorer | {"map": str(map_folder)}),
    ]
    names = [node.executable for node in listeners]
    return [NodeSpec("kosim_airsim", "airsim_bridge", bridge | {"rig": rig, "wait_for": names}), *listeners]


def onboard_nodes(
    vehicle: Vehicle, sensor_topics: dict[str, str], rig: str, map_folder: Path, mode: Mode | None
) -> list[NodeSpec]:
    """A real vehicle's. With no mode there is no autopilot node."""
    grouper, *stages = localization_nodes(map_folder, rig, "tolerant", vehicle.localizer)
    # mavros publishes best effort, which a reliable subscriber never hears.
    hearing = {"reliable": False, **vehicle.model_dump(include={"reliable_images", "height_source"})}
    parameters = grouper.parameters | hearing | vehicle.grouping.model_dump()
    nodes = [replace(grouper, parameters=parameters, remappings=sensor_topics), *stages]
    if mode:
        parameters = vehicle.autopilot.model_dump() | {"mode": mode}
        nodes.append(NodeSpec("kosim_autopilot", "autopilot", parameters, {topics.GNSS: vehicle.gnss}))
    return nodes


def failure(executable: str, returncode: int) -> str | None:
    """The first node to exit ends a flight. This says what went wrong, unless it was the scorer finishing."""
    if executable == "scorer" and returncode == 0:
        return None
    cause = f"signal {-returncode}" if returncode < 0 else f"exit status {returncode}"
    return f"{executable} stopped before the flight's end ({cause})"
