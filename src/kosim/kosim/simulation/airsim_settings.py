"""AirSim's settings.json: written from a rig, and read back from a running simulator."""

import json
from dataclasses import dataclass
from typing import Any

from kosim.errors import InputError, SimulatorError
from kosim.geometry.camera import Camera, Lens
from kosim.geometry.geodesy import LocalGrid
from kosim.geometry.rig import Rig

DEFAULT_PORT = 41451
VEHICLE = "KoSim"
RANGE_SENSOR = "kosim_range"
MAX_RANGE_M = 5000.0
SCENE = 0
"""AirSim's image type for a colour picture."""

REMEDY = "start it with the settings that `kosim sim settings` writes for this rig"
_DISTANCE_SENSOR = 5
_POSE_KEYS = ("X", "Y", "Z", "Yaw", "Pitch", "Roll")


@dataclass(frozen=True)
class Vehicle:
    name: str
    cameras: Rig
    has_range_sensor: bool


def settings_json(
    rig: Rig, origin: LocalGrid, altitude_m: float = 0.0, port: int = DEFAULT_PORT, clock_speed: float = 1.0
) -> str:
    """One multirotor with the rig and a downward range sensor, launched at `origin`, served on loopback only."""
    range_sensor = {"SensorType": _DISTANCE_SENSOR, "Enabled": True, "MaxDistance": MAX_RANGE_M, "Pitch": -90.0}
    vehicle = {
        "VehicleType": "SimpleFlight",
        "Cameras": {name: _camera_settings(camera) for name, camera in rig.items()},
        "Sensors": {RANGE_SENSOR: range_sensor},
    }
    settings = {
        # Cosys-AirSim refuses less than 2.0, and the others accept anything from 1.2 up.
        "SettingsVersion": 2.0,
        "SimMode": "Multirotor",
        "LocalHostIp": "127.0.0.1",
        "ApiServerPort": port,
        "ViewMode": "NoDisplay",
        "ClockSpeed": clock_speed,
        "OriginGeopoint": {"Latitude": origin.lat_deg, "Longitude": origin.lon_deg, "Altitude": altitude_m},
        "Vehicles": {VEHICLE: vehicle},
    }
    return json.dumps(settings, indent=2) + "\n"


def _camera_settings(camera: Camera) -> dict[str, Any]:
    """AirSim's cameras are centred pinholes, so of a calibration only the field of view is kept."""
    lens = camera.lens
    if lens.height > lens.width:
        raise InputError(
            f"camera {camera.name!r} is {lens.width} x {lens.height}, and AirSim's field of view is horizontal only "
            "for landscape images; describe it as a landscape camera rolled by 90 degrees"
        )
    pose = (*camera.xyz_m, camera.yaw_deg, camera.pitch_deg, camera.roll_deg)
    capture = {"ImageType": SCENE, "Width": lens.width, "Height": lens.height, "FOV_Degrees": round(lens.hfov_deg, 9)}
    return dict(zip(_POSE_KEYS, pose, strict=True)) | {"CaptureSettings": [capture]}


def read_vehicles(text: str) -> list[Vehicle]:
    """The vehicles in some settings, each with those of its cameras whose pose and lens are fully given."""
    try:
        vehicles = []
        for name, vehicle in json.loads(text.encode() or b"{}").get("Vehicles", {}).items():
            cameras = (_read_camera(*entry) for entry in vehicle.get("Cameras", {}).items())
            has_range_sensor = bool(vehicle.get("Sensors", {}).get(RANGE_SENSOR, {}).get("Enabled"))
            vehicles.append(Vehicle(name, {camera.name: camera for camera in cameras if camera}, has_range_sensor))
    except (AttributeError, InputError, TypeError, ValueError, ZeroDivisionError) as error:
        raise SimulatorError(f"the simulator's settings cannot be read ({error}); {REMEDY}") from error
    return vehicles


def _read_camera(name: str, entry: dict[str, Any]) -> Camera | None:
    scenes = [capture for capture in entry.get("CaptureSettings", []) if capture.get("ImageType", SCENE) == SCENE]
    try:
        x, y, z, yaw, pitch, roll = (float(entry[key]) for key in _POSE_KEYS)
        lens = Lens.from_hfov(int(scenes[-1]["Width"]), int(scenes[-1]["Height"]), float(scenes[-1]["FOV_Degrees"]))
    except LookupError:
        return None
    return Camera(name, lens, (x, y, z), yaw, pitch, roll)
