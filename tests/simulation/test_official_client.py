"""Microsoft's `airsim` 1.8.1 client against the embedded simulator."""

import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from simulation.worlds import SMALL_RIG, rusty_slope

from kosim.geometry.attitude import Attitude
from kosim.simulation.server import Simulator

# Its setup.py imports the package, so what that needs goes in first. Its declared OpenCV is never imported.
PIP_STEPS = (
    ("numpy", "setuptools", "wheel", "msgpack-rpc-python==0.4.1", "backports.ssl_match_hostname==3.7.0.1"),
    ("--no-build-isolation", "--no-deps", "airsim==1.8.1"),
)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def airsim_python(pytestconfig):
    """The client brings a `msgpack` that would replace ours, so it gets an environment of its own, built once."""
    folder = pytestconfig.cache.mkdir(f"airsim-{sys.implementation.cache_tag}")
    python, built, recipe = folder / "bin" / "python", folder / "recipe.txt", repr(PIP_STEPS)
    if not (python.exists() and built.exists() and built.read_text() == recipe):
        run(sys.executable, "-I", "-m", "venv", "--clear", folder)
        for step in PIP_STEPS:
            run(python, "-I", "-m", "pip", "install", "--quiet", *step)
        built.write_text(recipe)
    return python


def test_the_official_client_flies_and_fetches_images(airsim_python):
    world, script = rusty_slope(), Path(__file__).with_name("official_client_flight.py")
    with Simulator(world, SMALL_RIG, clock_speed=25) as simulator:
        seen = json.loads(run(airsim_python, "-I", script, str(simulator.port), *SMALL_RIG).splitlines()[-1])

    north, east, down = seen["position_ned_m"]
    pitch, roll, yaw = np.degrees(seen["pitch_roll_yaw_rad"])
    assert seen["arrived"] is True
    assert seen["lifted_m"] == pytest.approx(3, abs=0.5)
    assert (north, east, down, yaw) == pytest.approx((60, 80, -120, 90), abs=3)
    assert world.grid.to_grid(*seen["lat_lon_deg"]) == pytest.approx((east, north), abs=0.01)
    assert (seen["altitude_m"], seen["range_m"], seen["fov_deg"]) == pytest.approx((200, 112, 30), abs=1)
    assert seen["field_gauss"] == pytest.approx((0, -0.3, 0.4), abs=0.03)

    assert list(seen["images"]) == list(SMALL_RIG)
    images = {
        name: np.frombuffer(bytes.fromhex(data), np.uint8).reshape(rows, columns, 3)
        for name, (rows, columns, data) in seen["images"].items()
    }
    for name, bgr in images.items():
        expected = world.render(SMALL_RIG[name], np.array([east, north, 80 - down]), Attitude(roll, pitch, yaw))
        assert np.abs(bgr[..., ::-1].astype(int) - expected).max() <= 2
    png = cv2.imdecode(np.frombuffer(bytes.fromhex(seen["png"]), np.uint8), cv2.IMREAD_COLOR)
    assert np.array_equal(png, images["center"])
