"""The rig file: which cameras there are, and how they are mounted."""

from pathlib import Path

from pydantic import Field, model_validator

from kosim.errors import InputError
from kosim.geometry.camera import Camera, DistortionModel, Lens
from kosim.settings import Settings, read_yaml

Rig = dict[str, Camera]
"""Cameras by name, in the file's order."""

DEFAULT_RIG = Path(__file__).parents[1] / "data" / "kosim_gl_rig.yaml"


class _Calibration(Settings):
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()
    model: DistortionModel = "plumb_bob"


class _CameraEntry(Settings):
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    # No mapping camera is under 4 degrees wide, and every field of view given in radians by mistake is.
    hfov_deg: float | None = Field(default=None, ge=4, lt=180)
    calibration: _Calibration | None = None
    xyz_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    yaw_deg: float = 0.0
    pitch_deg: float
    roll_deg: float = 0.0

    @model_validator(mode="after")
    def _has_a_lens(self) -> "_CameraEntry":
        if self.hfov_deg is None and self.calibration is None:
            raise ValueError("give hfov_deg or a calibration")
        return self

    def lens(self) -> Lens:
        if self.calibration:
            return Lens(self.width, self.height, **self.calibration.model_dump())
        assert self.hfov_deg is not None
        return Lens.from_hfov(self.width, self.height, self.hfov_deg)


class _RigFile(Settings):
    cameras: dict[str, _CameraEntry] = Field(min_length=1)


def load_rig(path: Path | None = None) -> Rig:
    """Read a rig file; with none, KoSim-GL's five cameras."""
    path = path or DEFAULT_RIG
    rig = {}
    for name, entry in read_yaml(_RigFile, path).cameras.items():
        try:
            rig[name] = Camera(name, entry.lens(), entry.xyz_m, entry.yaw_deg, entry.pitch_deg, entry.roll_deg)
        except InputError as error:
            raise InputError(f"{path}: cameras.{name}: {error}") from error
    return rig
