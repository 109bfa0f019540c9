"""AirSim's structs on the wire, in the three dialects of its protocol. In the core, a struct is a dict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from kosim.arrays import Array

Struct = dict[str, Any]
"""A struct's values or, as a layout, the types of its fields in their order on the wire. `[T]` is a list of T."""

VECTOR: Struct = dict.fromkeys(("x_val", "y_val", "z_val"), float)
QUATERNION: Struct = {"w_val": float, **VECTOR}
POSE: Struct = {"position": VECTOR, "orientation": QUATERNION}
GEO_POINT: Struct = dict.fromkeys(("latitude", "longitude", "altitude"), float)
YAW_MODE: Struct = {"is_rate": bool, "yaw_or_rate": float}
CAMERA_INFO: Struct = {"pose": POSE, "fov": float, "proj_mat": {"matrix": [[float]]}}
DISTANCE: Struct = {
    "time_stamp": int,
    **dict.fromkeys(("distance", "min_distance", "max_distance"), float),
    "relative_pose": POSE,
}
IMU: Struct = {"time_stamp": int, "orientation": QUATERNION, "angular_velocity": VECTOR, "linear_acceleration": VECTOR}
BAROMETER: Struct = {"time_stamp": int, "altitude": float, "pressure": float, "qnh": float}
MAGNETOMETER: Struct = {"time_stamp": int, "magnetic_field_body": VECTOR, "magnetic_field_covariance": [float]}
_GNSS = {"geo_point": GEO_POINT, "eph": float, "epv": float, "velocity": VECTOR, "fix_type": int, "time_utc": int}
GPS: Struct = {"time_stamp": int, "gnss": _GNSS, "is_valid": bool}
_KINEMATICS = POSE | dict.fromkeys(
    ("linear_velocity", "angular_velocity", "linear_acceleration", "angular_acceleration"), VECTOR
)
_COLLISION = {
    **{"has_collided": bool, "penetration_depth": float, "time_stamp": int},
    **dict.fromkeys(("normal", "impact_point", "position"), VECTOR),
    **{"object_name": str, "object_id": int},
}
_RADIO = {
    "timestamp": int,
    **dict.fromkeys(("pitch", "roll", "throttle", "yaw", "left_z", "right_z"), float),
    **{"switches": int, "vendor_id": str, "is_initialized": bool, "is_valid": bool},
}


@dataclass(frozen=True)
class Dialect:
    name: str
    version: int
    uses_arrays: bool = False
    """Structs travel as arrays of their fields, not as maps."""
    has_external: bool = True
    """Camera calls end with an `external` argument."""
    has_annotations: bool = False
    channel_order: str = "bgr"

    @property
    def image_request(self) -> Struct:
        return {"camera_name": str, "image_type": int, "pixels_as_float": bool, "compress": bool} | self._annotation

    @property
    def image_response(self) -> Struct:
        return {
            **{"image_data_uint8": bytes, "image_data_float": [float], "camera_position": VECTOR, "camera_name": str},
            **{"camera_orientation": QUATERNION, "time_stamp": int, "message": str, "pixels_as_float": bool},
            **{"compress": bool, "width": int, "height": int, "image_type": int},
        } | self._annotation

    @property
    def multirotor_state(self) -> Struct:
        return {
            **{"collision": _COLLISION, "kinematics_estimated": _KINEMATICS, "gps_location": GEO_POINT},
            **{"timestamp": int, "landed_state": int, "rc_data": _RADIO},
        } | ({"ready": bool, "ready_message": str, "can_arm": bool} if self.uses_arrays else {})

    @property
    def _annotation(self) -> Struct:
        return {"annotation_name": str} if self.has_annotations else {}

    def pack(self, layout: Any, value: Any) -> Any:
        """A value as it travels. A field that is left out is zero or empty."""
        if isinstance(layout, dict):
            fields = {name: self.pack(kind, (value or {}).get(name)) for name, kind in layout.items()}
            return list(fields.values()) if self.uses_arrays else fields
        if isinstance(layout, list):
            return [self.pack(layout[0], item) for item in value or ()]
        return layout() if value is None else layout(value)

    def unpack(self, layout: Any, wire: Any) -> Any:
        """The reverse of `pack`. As in AirSim, an integer serves for a float; other wrong types are TypeErrors."""
        if isinstance(layout, dict):
            if not isinstance(wire, list if self.uses_arrays else dict):
                raise TypeError(f"expected a struct of {', '.join(layout)}")
            fields = dict(zip(layout, wire, strict=False)) if self.uses_arrays else wire
            return {
                name: self.unpack(kind, fields[name] if name in fields else self.pack(kind, None))
                for name, kind in layout.items()
            }
        if isinstance(layout, list) and isinstance(wire, list):
            return [self.unpack(layout[0], item) for item in wire]
        if type(wire) is layout or (layout is float and type(wire) is int):
            return layout(wire)
        raise TypeError(f"expected {getattr(layout, '__name__', 'a list')}, not {type(wire).__name__}")


AIRSIM = Dialect("AirSim 1.8", version=1)
COLOSSEUM = Dialect("Colosseum 2.3", version=1, uses_arrays=True)
COSYS = Dialect("Cosys-AirSim 3", version=4, has_external=False, has_annotations=True, channel_order="rgb")


def to_vector(values: Array) -> Struct:
    return dict(zip(VECTOR, values, strict=True))


def from_vector(vector: Struct) -> Array:
    return np.array([vector[name] for name in VECTOR])


def to_quaternion(matrix: Array) -> Struct:
    return dict(zip(QUATERNION, np.roll(Rotation.from_matrix(matrix).as_quat(), 1), strict=True))


def from_quaternion(quaternion: Struct) -> Array:
    return Rotation.from_quat(np.append(from_vector(quaternion), quaternion["w_val"])).as_matrix()


def to_pose(position_m: Array, matrix: Array) -> Struct:
    return {"position": to_vector(position_m), "orientation": to_quaternion(matrix)}
