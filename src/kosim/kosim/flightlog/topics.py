"""The names of the topics and frames that both bags and nodes use."""

IMU = "/kosim/imu"
HEIGHT = "/kosim/height"
TRUTH_FIX = "/kosim/truth/fix"
TRUTH_IMU = "/kosim/truth/imu"
TF_STATIC = "/tf_static"

BODY_FRAME = "base_link"


def image(camera: str) -> str:
    return f"/kosim/cam/{camera}/image_raw"


def camera_info(camera: str) -> str:
    return f"/kosim/cam/{camera}/camera_info"


def optical_frame(camera: str) -> str:
    return f"{camera}_optical"
