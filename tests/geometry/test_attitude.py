import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from kosim.geometry.attitude import Attitude, bearing_deg, ground_from_level, wrap_deg


@pytest.mark.parametrize(("heading", "east_north"), [(0, (0, 1)), (90, (1, 0)), (180, (0, -1)), (270, (-1, 0))])
def test_the_nose_points_along_each_cardinal_heading_in_every_convention(heading, east_north):
    attitude = Attitude(0, 0, heading)
    assert attitude.ned_from_body[1::-1, 0] == pytest.approx(east_north)
    assert ground_from_level(heading) @ (0, 1) == pytest.approx(east_north)
    assert Rotation.from_quat(attitude.to_ros()).apply([1, 0, 0]) == pytest.approx([*east_north, 0])


def test_positive_roll_drops_the_right_wing_and_positive_pitch_lifts_the_nose():
    assert Rotation.from_quat(Attitude(30, 0, 0).to_ros()).apply([0, -1, 0])[2] == pytest.approx(-0.5)
    assert Rotation.from_quat(Attitude(0, 30, 0).to_ros()).apply([1, 0, 0])[2] == pytest.approx(0.5)


def test_any_attitude_survives_the_trip_through_ros():
    for angles in np.random.default_rng(0).uniform((-179, -89, 0), (179, 89, 360), (200, 3)):
        back = Attitude.from_ros(Attitude(*angles).to_ros())
        assert (back.roll_deg, back.pitch_deg, back.heading_deg) == pytest.approx(angles)


@pytest.mark.parametrize("angle", [-1e-15, -1e-13, -180.00000000000003, 360.0, 180.0, -540.0, 725.0])
def test_wrapped_angles_stay_inside_their_ranges(angle):
    assert 0 <= bearing_deg(angle) < 360
    assert -180 <= wrap_deg(angle) < 180
    assert np.exp(1j * np.radians(bearing_deg(angle))) == pytest.approx(np.exp(1j * np.radians(angle)))
