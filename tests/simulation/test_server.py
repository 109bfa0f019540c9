"""The server is spoken to in literal wire values here, so that it and our client cannot share a mistake."""

import json
import socket
from contextlib import closing, contextmanager

import numpy as np
import pytest
from simulation.worlds import RUST, SMALL_RIG, rusty_slope

from kosim.errors import SimulatorError
from kosim.simulation.dialects import AIRSIM, COLOSSEUM, COSYS
from kosim.simulation.rpc import RpcClient
from kosim.simulation.server import Simulator

WORLD = rusty_slope()
REQUEST = {"camera_name": "center", "image_type": 0, "pixels_as_float": False, "compress": False}
HOLD = {"is_rate": True, "yaw_or_rate": 0}


def connect(simulator):
    return closing(RpcClient("127.0.0.1", simulator.port, 30))


@contextmanager
def serving(dialect=AIRSIM):
    with Simulator(WORLD, SMALL_RIG, dialect=dialect, clock_speed=20) as simulator, connect(simulator) as rpc:
        yield simulator, rpc


def colour(data):
    return np.frombuffer(data, np.uint8).reshape(-1, 3).mean(axis=0)


def test_airsim_sends_maps_and_bgr():
    with serving() as (_, rpc):
        (image,) = rpc.call("simGetImages", [REQUEST | {"extra": 1}], "", False)
        assert rpc.call("getServerVersion") == 1
    assert (image["width"], image["height"], image["camera_name"]) == (64, 48, "center")
    assert colour(image["image_data_uint8"]) == pytest.approx(RUST[::-1], abs=26)


def test_colosseum_sends_arrays_in_its_field_order():
    with serving(COLOSSEUM) as (_, rpc):
        rpc.call("simSetVehiclePose", [[5, 6, -200], [1, 0, 0, 0]], True, "")
        (image,) = rpc.call("simGetImages", [["center", 0, False, False]], "", False)
        state = rpc.call("getMultirotorState", "")
        distance = rpc.call("getDistanceSensorData", "", "")
        with pytest.raises(SimulatorError, match="expected a struct"):
            rpc.call("simGetImages", [REQUEST], "", False)
    assert image[1:4] == [[], [5, 6, -200], "center"]
    assert image[6:] == ["", False, False, 64, 48, 0]
    assert (state[1][0], state[4], state[6:]) == ([5, 6, -200], 1, [True, "", True])
    assert distance[1:4] == pytest.approx([199.4, 0, 5000], abs=0.01)


def test_cosys_sends_rgb_and_takes_no_external_argument():
    with serving(COSYS) as (_, rpc):
        (image,) = rpc.call("simGetImages", [REQUEST | {"annotation_name": ""}], "")
        assert rpc.call("getServerVersion") == rpc.call("getMinRequiredClientVersion") == 4
        with pytest.raises(SimulatorError, match="takes 2 arguments, not 3"):
            rpc.call("simGetImages", [REQUEST], "", False)
    assert image["annotation_name"] == ""
    assert colour(image["image_data_uint8"]) == pytest.approx(RUST, abs=26)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("simSpawnObject",), "no call 'simSpawnObject'"),
        (("simGetImages", [REQUEST], ""), "takes 3 arguments, not 2"),
        (("simPause", 1), "expected bool"),
        (("simGetImages", [REQUEST | {"camera_name": "tail"}], "", False), "no camera 'tail'"),
        (("simGetImages", [REQUEST | {"image_type": 2}], "", False), "only Scene"),
        (("getMultirotorState", "Drone9"), "no vehicle 'Drone9'"),
        (("takeoff", 20, ""), "enableApiControl"),
        (("simSetVehiclePose", {"position": {"x_val": float("nan")}}, True, ""), "finite"),
        (("simSetVehiclePose", {}, True, ""), "not a rotation"),
    ],
)
def test_a_bad_call_is_refused_and_the_connection_lives_on(call, cause):
    with serving() as (_, rpc):
        with pytest.raises(SimulatorError, match=cause):
            rpc.call(*call)
        assert rpc.call("ping") is True


def test_a_motion_is_answered_on_completion_while_other_calls_and_clients_are_served():
    with serving() as (simulator, rpc), connect(simulator) as other:
        rpc.call("enableApiControl", True, "")
        other.call("simPause", True)
        climb = rpc.start("moveToZ", -30, 5, 3e38, HOLD, -1, 1, "")
        assert rpc.call("getMultirotorState", "")["landed_state"] == 0
        assert not rpc.has_reply(climb)
        other.call("simPause", False)
        assert rpc.result(climb) is True
        assert other.call("simGetVehiclePose", "")["position"]["z_val"] == pytest.approx(-30, abs=0.5)


def test_a_motion_that_is_replaced_or_runs_out_of_time_answers_false():
    with serving() as (_, rpc):
        rpc.call("enableApiControl", True, "")
        first = rpc.start("moveToZ", -9000, 1, 3e38, HOLD, -1, 1, "")
        assert rpc.call("moveToZ", -9000, 1, 0.5, HOLD, -1, 1, "") is False
        assert rpc.result(first) is False


def test_a_client_that_is_not_speaking_rpc_is_dropped_and_others_carry_on():
    with serving() as (simulator, rpc), socket.create_connection(("127.0.0.1", simulator.port), 30) as browser:
        browser.sendall(b"GET / HTTP/1.1\r\n\r\n")
        assert browser.recv(100) == b""
        assert rpc.call("ping") is True


def test_it_listens_on_loopback_and_reports_a_port_in_use():
    with serving() as (simulator, rpc):
        assert simulator._server.server_address[0] == "127.0.0.1"
        assert json.loads(rpc.call("getSettingsString"))["ApiServerPort"] == simulator.port
        with pytest.raises(SimulatorError, match=f"cannot listen on port {simulator.port}"):
            Simulator(WORLD, SMALL_RIG, simulator.port)
