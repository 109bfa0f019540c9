from types import SimpleNamespace

import pytest

from kosim.errors import InputError
from kosim.evaluation.truth_checks import check_truth
from kosim.flightlog.truth import TruthPose, TruthTrack
from kosim.geometry.geodesy import LocalGrid

MAP = SimpleNamespace(folder="map", grid=LocalGrid(32.1, 35.2), bounds_m=(-500, -500, 500, 500))
FLIGHT = SimpleNamespace(span_ns=(0, 10**9))


def test_truth_off_the_map_is_a_warning_unless_swapping_lat_and_lon_would_put_it_there():
    assert check_truth(TruthTrack([TruthPose(0, 32.1, 35.2)]), FLIGHT, MAP) == []
    assert "never enters" in check_truth(TruthTrack([TruthPose(0, 32.2, 127.0)]), FLIGHT, MAP)[0]
    with pytest.raises(InputError, match="swapped"):
        check_truth(TruthTrack([TruthPose(0, 35.2, 32.1)]), FLIGHT, MAP)
