"""Nodes whose ROS parameters are the fields of a settings model, under their dotted names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Generic

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from kosim.settings import S, Settings, validate

# Parameters that rclpy itself reads.
_BUILT_IN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def optional_path(parameter: str) -> Path | None:
    """ROS has no null, so empty text stands for none. No shell expands the `~` in `rig:=~/rig.yaml`."""
    return Path(parameter).expanduser() if parameter else None


def _fields(model: type[Settings], prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """The dotted name, default (None if it has none) and description of each value."""
    for name, field in model.model_fields.items():
        if isinstance(field.default, Settings):
            yield from _fields(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name, None if field.is_required() else field.default, field.description or ""


class SettingsNode(Node, Generic[S]):
    """Reads its parameters once, into `settings`."""

    def __init__(self, name: str, model: type[S]) -> None:
        # Declaring whatever was given is the only public way to learn of a misspelt name.
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = {key for key in self.get_parameters_by_prefix("") if not key.startswith(_BUILT_IN)}
        for key in given:
            self.undeclare_parameter(key)
        values: dict[str, Any] = {}
        for key, default, description in _fields(model):
            given.discard(key)
            # The model checks the types, because ROS would refuse 2 where 2.0 is meant.
            descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
            value = self.declare_parameter(key, default, descriptor).value
            *groups, leaf = key.split(".")
            group = values
            for part in groups:
                group = group.setdefault(part, {})
            if value is not None:
                group[leaf] = value
        if given:
            self.get_logger().warning(f"ignoring unknown parameters: {', '.join(sorted(given))}")
        self.settings = validate(model, values, "parameter")
