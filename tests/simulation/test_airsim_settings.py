import json
from dataclasses import replace

import pytest
from simulation.worlds import GRID, SMALL_RIG

from kosim.cli.sim_settings import settings
from kosim.errors import InputError
from kosim.geometry.camera import Lens
from kosim.simulation.airsim_settings import settings_json


def test_the_default_settings_hold_the_rig_a_range_sensor_and_a_loopback_address(capsys):
    settings(lat=-33.9, lon=151.2)
    written = json.loads(capsys.readouterr().out)
    vehicle = written["Vehicles"]["KoSim"]
    assert (written["LocalHostIp"], written["SimMode"]) == ("127.0.0.1", "Multirotor")
    assert written["OriginGeopoint"] == {"Latitude": -33.9, "Longitude": 151.2, "Altitude": 0}
    assert list(vehicle["Cameras"]) == ["center", "front", "back", "left", "right"]
    assert vehicle["Cameras"]["left"] == {
        **{"X": 0, "Y": -1, "Z": 0, "Yaw": -90, "Pitch": -75, "Roll": 90},
        "CaptureSettings": [{"ImageType": 0, "Width": 640, "Height": 480, "FOV_Degrees": 30}],
    }
    assert vehicle["Sensors"]["kosim_range"] == {"SensorType": 5, "Enabled": True, "MaxDistance": 5000, "Pitch": -90}


def test_an_existing_settings_file_is_never_overwritten(tmp_path):
    path = tmp_path / "AirSim" / "settings.json"
    settings(path)
    with pytest.raises(InputError, match="nothing was written"):
        settings(path, lat=1.0, lon=2.0)
    assert json.loads(path.read_text())["OriginGeopoint"]["Latitude"] == 36.3504


@pytest.mark.parametrize(
    ("options", "cause"), [({"lat": 36.0}, "both --lat and --lon"), ({"lat": 127.4, "lon": 36.4}, "exchanged")]
)
def test_an_unusable_launch_point_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        settings(**options)


def test_a_portrait_camera_is_refused():
    with pytest.raises(InputError, match="landscape"):
        settings_json({"center": replace(SMALL_RIG["center"], lens=Lens.from_hfov(48, 64, 30))}, GRID)
