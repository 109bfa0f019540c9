"""The one list of nodes and their parameters. The launch file and the runner both start exactly this."""

import json
from dataclasses import dataclass
from pathlib import Path

from kosim.localization.settings import LocalizerSettings

Parameters = dict[str, object]


@dataclass(frozen=True)
class NodeSpec:
    package: str
    executable: str
    """Also the node's name."""
    parameters: Parameters

    def write_parameters(self, folder: Path) -> Path:
        """As JSON, which is YAML in which text is always quoted, so that ROS never takes it for a number."""
        path = folder / f"{self.executable}.yaml"
        content = {self.executable: {"ros__parameters": self.parameters}}
        path.write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        return path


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


def failure(executable: str, returncode: int) -> str | None:
    """The first node to exit ends a flight. This says what went wrong, unless it was the scorer finishing."""
    if executable == "scorer" and returncode == 0:
        return None
    cause = f"signal {-returncode}" if returncode < 0 else f"exit status {returncode}"
    return f"{executable} stopped before the flight's end ({cause})"
