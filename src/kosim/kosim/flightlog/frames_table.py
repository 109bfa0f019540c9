"""A flight as image files and a table that lists them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from kosim.errors import InputError
from kosim.flightlog.groups import Height, View, ViewGroup
from kosim.flightlog.tables import Row, read_table
from kosim.geometry.attitude import Attitude, bearing_deg
from kosim.geometry.camera import Camera
from kosim.geometry.rig import Rig

_SENSOR_LIMITS = {"roll_deg": 360, "pitch_deg": 90, "heading_deg": 360, "height_m": 20_000}
COLUMNS = ("time_s", "camera", "file", *_SENSOR_LIMITS)


@dataclass
class _Instant:
    files: dict[str, Path] = field(default_factory=dict)
    sensors: dict[str, float] = field(default_factory=dict)

    def attitude(self) -> Attitude | None:
        roll_deg, pitch_deg, heading_deg = map(self.sensors.get, ("roll_deg", "pitch_deg", "heading_deg"))
        if roll_deg is None or pitch_deg is None:
            return None
        return Attitude(roll_deg, pitch_deg, None if heading_deg is None else bearing_deg(heading_deg))

    def height(self) -> Height | None:
        return Height(self.sensors["height_m"]) if "height_m" in self.sensors else None


class FramesTable:
    """A `Flight`. Every row and file name, and each camera's first image, is checked at once."""

    def __init__(self, path: Path, rig: Rig) -> None:
        self._rig = rig
        self._instants: dict[int, _Instant] = {}
        self._checked_cameras: set[str] = set()
        for row in read_table(path, COLUMNS):
            self._add(row)
        self.expected_groups = len(self._instants)
        self.span_ns = min(self._instants), max(self._instants)
        self.warnings: list[str] = []
        if len(self._checked_cameras) > 1 and all(len(instant.files) == 1 for instant in self._instants.values()):
            self.warnings.append(f"no two rows of {path} share a time_s, so each view is localized alone")

    def groups(self) -> Iterator[ViewGroup]:
        for stamp_ns, instant in sorted(self._instants.items()):
            views = []
            for name, camera in self._rig.items():
                try:
                    if name in instant.files:
                        views.append(_read_view(camera, instant.files[name]))
                except InputError as error:
                    self.warnings.append(f"a view was left out: {error}")
            yield ViewGroup(stamp_ns, tuple(views), instant.attitude(), instant.height())

    def _add(self, row: Row) -> None:
        instant = self._instants.setdefault(row.stamp_ns(), _Instant())
        camera, file = row.text("camera"), row.path.parent / row.text("file").replace("\\", "/")
        if camera not in self._rig:
            raise row.error(f"camera {camera!r} is not in the rig, which has {', '.join(self._rig)}; check --rig")
        if camera in instant.files:
            raise row.error(f"camera {camera!r} already has a row at time_s {row.text('time_s')}")
        if not file.is_file():
            raise row.error(f"there is no image {file}; file names are relative to the table")
        instant.files[camera] = file
        for column, limit in _SENSOR_LIMITS.items():
            value = row.number(column, limit)
            if value is not None and instant.sensors.setdefault(column, value) != value:
                raise row.error(
                    f"{column} is {value:g}, but {instant.sensors[column]:g} in another row of the same time_s; "
                    "the table gives the body's pose, and the rig each camera's"
                )
        if camera not in self._checked_cameras:
            _read_view(self._rig[camera], file)
            self._checked_cameras.add(camera)


def _read_view(camera: Camera, file: Path) -> View:
    try:
        # The rig describes the sensor's own rows and columns, so EXIF must not turn them.
        image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    except (OSError, cv2.error):
        image = None
    if image is None:
        raise InputError(f"{file} cannot be read as an image")
    if image.shape[:2] != (camera.lens.height, camera.lens.width):
        raise InputError(
            f"{file} is {image.shape[1]} x {image.shape[0]}, "
            f"but the rig's camera {camera.name!r} is {camera.lens.width} x {camera.lens.height}"
        )
    return View(camera, cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
