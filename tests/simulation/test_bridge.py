import socket
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from simulation.worlds import RUST, SMALL_RIG, route_through, rusty_slope

from kosim.errors import SimulatorError
from kosim.geometry.camera import Lens
from kosim.simulation.bridge import Bridge, BridgeSettings
from kosim.simulation.dialects import AIRSIM, COLOSSEUM, COSYS
from kosim.simulation.sensors import SensorNoise
from kosim.simulation.server import Simulator

WORLD = rusty_slope()
ROUTE = route_through((-100, 0, 200), (0, 0, 200), (0, 100, 200))
LONG_ROUTE = route_through((-100, 0, 200), (0, 0, 200), (0, 600, 200))
EXACT = SensorNoise(compass_deg=0, tilt_deg=0, height_share=0)


class Quirky(Simulator):
    """Records its calls, and lets a test alter its replies as a real AirSim's faults do."""

    def __init__(self, rig=SMALL_RIG, clock_speed=20, **options):
        super().__init__(WORLD, rig, clock_speed=clock_speed, **options)
        self.calls, self.quirks = [], {}

    def _handle(self, method, arguments):
        self.calls.append(method)
        return self.quirks.get(method, lambda reply: reply)(super()._handle(method, arguments))


@contextmanager
def flying(simulator, route=ROUTE, **settings):
    with simulator, Bridge(SMALL_RIG, route, BridgeSettings(port=simulator.port, **settings)) as bridge:
        yield bridge


def captures(bridge, until):
    taken = []
    for _ in range(20_000):
        if capture := bridge.capture():
            taken.append(capture)
            if until(capture):
                return taken
    pytest.fail(f"the bridge is stuck: {bridge.status}")


def first(bridge):
    return captures(bridge, bool)[0]


def position(capture):
    return np.append(WORLD.grid.to_grid(capture.truth.lat_deg, capture.truth.lon_deg), capture.truth.altitude_m)


@pytest.mark.parametrize("dialect", [AIRSIM, COLOSSEUM, COSYS], ids=lambda dialect: dialect.name)
def test_it_flies_the_route_in_each_dialect_and_truth_is_the_pose_of_the_pictures(dialect):
    simulator = Quirky(dialect=dialect)
    with flying(simulator, noise=EXACT) as bridge:
        taken = captures(bridge, lambda _: bridge.finished)
    assert bridge.status == f"finished the route, speaking {dialect.name}"
    assert simulator.calls.count("simGetImages") == len(taken)
    assert position(taken[-1]) == pytest.approx((0, 100, 280), abs=1)
    assert (np.diff([capture.group.stamp_ns for capture in taken]) > 0).all()

    capture = max(taken, key=lambda capture: abs(capture.truth.roll_deg))
    assert capture.group.stamp_ns == capture.truth.stamp_ns
    assert [view.camera.name for view in capture.group.views] == list(SMALL_RIG)
    for view in capture.group.views:
        expected = WORLD.render(view.camera, position(capture), capture.truth.attitude)
        assert np.abs(view.image.astype(int) - expected).max() <= 2
    assert taken[-1].group.height.height_m == pytest.approx(200, abs=2)


def test_attitude_and_height_are_noisy_by_default_and_truth_is_not():
    with flying(Quirky(clock_speed=0.01)) as bridge:
        capture = first(bridge)
    assert capture.truth.heading_deg == pytest.approx(90, abs=0.01)
    assert 0.1 < abs(capture.group.attitude.heading_deg - 90) < 12
    assert 0.05 < abs(capture.group.height.height_m - 210) < 17


def test_the_channel_order_can_be_overridden():
    with flying(Quirky(dialect=replace(AIRSIM, channel_order="rgb")), channel_order="rgb") as bridge:
        assert first(bridge).group.views[0].image.mean(axis=(0, 1)) == pytest.approx(RUST, abs=10)


def test_empty_images_are_dropped_and_the_rest_share_the_first_stamp():
    empty, simulator, stamps = {"width": 0, "height": 0, "image_data_uint8": b"\0"}, Quirky(), []

    def lose_two(images):
        stamps.append(images[1]["time_stamp"])
        late = [image | {"time_stamp": image["time_stamp"] + 7_000_000} for image in images]
        return [images[0] | empty, images[1], late[2], late[3] | empty, late[4]]

    with flying(simulator) as bridge:
        simulator.quirks["simGetImages"] = lose_two
        group = first(bridge).group
        assert ([view.camera.name for view in group.views], group.stamp_ns) == (["front", "back", "right"], stamps[0])
        simulator.quirks["simGetImages"] = lambda images: [image | empty for image in images]
        assert bridge.capture() is None
        assert "empty images" in bridge.status


def test_a_range_that_finds_no_ground_gives_no_height():
    simulator = Quirky()
    simulator.quirks["getDistanceSensorData"] = lambda reading: reading | {"distance": 4999.8}
    with flying(simulator) as bridge:
        assert first(bridge).group.height is None


def test_a_paused_simulator_gives_no_repeated_captures():
    simulator = Quirky()
    with flying(simulator) as bridge:
        simulator._pilot.pause(True)
        assert [bridge.capture(), bridge.capture()] == [None, None]
        simulator._pilot.pause(False)
        assert first(bridge).group.views


def test_it_waits_for_a_simulator_that_restarts_and_takes_the_route_up_where_it_was():
    simulator = Quirky()
    with Bridge(SMALL_RIG, LONG_ROUTE, BridgeSettings(port=simulator.port)) as bridge:
        with simulator:
            last = captures(bridge, lambda capture: position(capture)[1] > 60)[-1]
        assert [bridge.capture(), bridge.capture()] == [None, None]
        assert bridge.status.startswith(f"no simulator at 127.0.0.1:{simulator.port}")
        assert not bridge.finished
        with Quirky(port=simulator.port, dialect=COSYS, clock_speed=0.01) as restarted:
            assert position(first(bridge)) == pytest.approx(position(last), abs=5)
            restarted._pilot._clock_speed = 40
            assert position(captures(bridge, lambda _: bridge.finished)[-1]) == pytest.approx((0, 600, 280), abs=1)


def test_a_simulator_that_never_answers_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        bridge = Bridge(SMALL_RIG, ROUTE, BridgeSettings(port=silent.getsockname()[1], timeout_s=0.05))
        assert bridge.capture() is None
    assert "timed out" in bridge.status


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda text: text.replace('"left"', '"port"'), "lack the camera left"),
        (lambda text: "", "lack the camera center, front"),
        (lambda text: text.replace("-75.0", "-60.0"), "camera front is not mounted as the rig says"),
        (lambda text: text.replace("kosim_range", "sonar"), "lack the distance sensor"),
        (lambda text: text[:50], "settings cannot be read"),
    ],
)
def test_settings_that_do_not_fit_the_rig_stop_it_before_any_camera_is_asked_for(alter, cause):
    simulator = Quirky()
    simulator.quirks["getSettingsString"] = alter
    with flying(simulator) as bridge, pytest.raises(SimulatorError, match=f"{cause}.*kosim sim settings"):
        bridge.capture()
    assert simulator.calls == ["getSettingsString"]


def test_views_carry_the_lens_that_the_simulator_has():
    lens = Lens.from_hfov(80, 40, 50)
    simulator = Quirky({name: replace(camera, lens=lens) for name, camera in SMALL_RIG.items()})
    simulator.quirks["getSettingsString"] = lambda text: "\ufeff" + text  # As Notepad saves it.
    with flying(simulator) as bridge:
        view = first(bridge).group.views[0]
    assert (view.camera.lens, view.image.shape) == (lens, (40, 80, 3))
