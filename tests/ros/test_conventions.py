"""REP 103 and NavSatFix, against values worked out by hand."""

import math

import numpy as np
import pytest
from ros.harness import yaw_deg
from sensor_msgs.msg import NavSatFix, NavSatStatus

from kosim.flightlog.estimates import Estimate, Fix, Reason, State
from kosim.geometry.attitude import Attitude
from kosim.localization.messages import Outcome, Prior
from kosim_ros import estimates

COVARIANCE = np.array([[4.0, 1, 0, 0], [1, 9, 0, 0], [0, 0, 0.25, 0], [0, 0, 0, 16]])
COMPASS_AND_YAW = [(0, 90), (90, 0), (180, -90), (270, 180)]


def fixed(heading_deg=0.0):
    return Estimate(1_500_000_000, State.TRACKING, Fix(-33.9, -70.6, heading_deg, 200.0, COVARIANCE, 9.0))


def odometry(heading_deg, velocity):
    track = Prior(
        1_500_000_000, True, 0, np.array([10.0, 20, *velocity]), np.diag([1.0, 2, 3, 4]), heading_deg, None, 1
    )
    return estimates.odometry_message(Outcome(fixed(heading_deg), track))


def test_a_fix_has_its_covariance_as_east_north_up_and_claims_no_altitude():
    message = estimates.fix_message(fixed())
    assert (message.header.stamp.sec, message.header.stamp.nanosec) == (1, 500_000_000)
    assert (message.latitude, message.longitude, message.status.status) == (-33.9, -70.6, NavSatStatus.STATUS_FIX)
    assert list(message.position_covariance) == [4, 1, 0, 1, 9, 0, 0, 0, 1e6]
    assert message.position_covariance_type == NavSatFix.COVARIANCE_TYPE_KNOWN
    assert math.isnan(message.altitude)


def test_no_fix_has_that_status_and_no_position():
    estimate = Estimate(1, State.SEARCHING, None, Reason.AMBIGUOUS)
    fix, detail = estimates.fix_message(estimate), estimates.estimate_message(estimate)
    assert fix.status.status == NavSatStatus.STATUS_NO_FIX
    assert fix.position_covariance_type == NavSatFix.COVARIANCE_TYPE_UNKNOWN
    assert np.isnan([fix.latitude, fix.longitude, fix.altitude, detail.lat_deg, detail.heading_deg]).all()
    assert (detail.has_fix, detail.reason) == (False, "ambiguous")


@pytest.mark.parametrize(("heading_deg", "expected_deg"), COMPASS_AND_YAW)
def test_odometry_yaw_is_counter_clockwise_from_east(heading_deg, expected_deg):
    message = odometry(heading_deg, (0, 0))
    assert (message.header.frame_id, message.child_frame_id) == ("map", "base_link")
    assert (message.pose.pose.position.x, message.pose.pose.position.y) == (10, 20)
    assert yaw_deg(message.pose.pose.orientation, near_deg=expected_deg) == pytest.approx(expected_deg)
    assert message.pose.covariance[[0, 7, 35]] == pytest.approx([1, 2, math.radians(0.5) ** 2])


@pytest.mark.parametrize(
    ("heading_deg", "forward_left", "variances"),
    [(0, (5, -3), (4, 3)), (90, (3, 5), (3, 4)), (180, (-5, 3), (4, 3)), (270, (-3, -5), (3, 4))],
)
def test_odometry_velocity_is_forward_and_left_of_the_body(heading_deg, forward_left, variances):
    twist = odometry(heading_deg, velocity=(3, 5)).twist
    assert (twist.twist.linear.x, twist.twist.linear.y) == pytest.approx(forward_left)
    assert twist.covariance[[0, 7]] == pytest.approx(variances)


@pytest.mark.parametrize(("heading_deg", "expected_deg"), COMPASS_AND_YAW)
def test_geopose_has_the_measured_heading_and_not_the_compass(heading_deg, expected_deg):
    geographic = pytest.importorskip("geographic_msgs.msg", reason="geographic_msgs comes with a full ROS 2")
    pose = estimates.write_geopose(geographic.GeoPoseStamped(), 1, fixed(heading_deg).fix, Attitude(5, 3, 45)).pose
    assert (pose.position.latitude, pose.position.longitude) == (-33.9, -70.6)
    assert yaw_deg(pose.orientation, near_deg=expected_deg) == pytest.approx(expected_deg)
