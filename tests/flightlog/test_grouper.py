import random

import numpy as np
import pytest

from kosim.flightlog.grouper import Grouper
from kosim.flightlog.groups import Datum, Height
from kosim.flightlog.sensor_history import GroupingSettings, SensorHistory
from kosim.geometry.attitude import Attitude
from kosim.geometry.camera import Camera, Lens

MS = 10**6
LEVEL = Attitude(0.0, 0.0, 10.0)


def make_grouper(cameras="abc", **settings):
    rig = {name: Camera(name, Lens.from_hfov(4, 3, 30), (0, 0, 0), 0, -90, 0) for name in cameras}
    return Grouper(rig, GroupingSettings(**settings))


def image(tag=0):
    return np.full((3, 4, 3), tag, np.uint8)


def sense(grouper, ms, now_ms=None):
    now_ns = (ms if now_ms is None else now_ms) * MS
    return grouper.add_attitude(ms * MS, LEVEL, now_ns) + grouper.add_height(ms * MS, Height(100.0), now_ns)


def instant(grouper, ms, cameras, now_ms=None, tag=0):
    groups = sense(grouper, ms, now_ms)
    for name in cameras:
        groups += grouper.add_image(name, ms * MS, image(tag), (ms if now_ms is None else now_ms) * MS)
    return groups


def summary(groups):
    return [(group.stamp_ns // MS, "".join(view.camera.name for view in group.views)) for group in groups]


def test_a_group_goes_the_moment_its_last_camera_arrives():
    grouper = make_grouper()
    assert instant(grouper, 0, "cb") == []
    assert summary(grouper.add_image("a", 0, image(), 0)) == [(0, "abc")]


@pytest.mark.parametrize(("apart_ms", "expected"), [(50, [(25, "ab")]), (51, [(0, "a"), (51, "b")])])
def test_stamps_up_to_50_ms_apart_are_one_group(apart_ms, expected):
    grouper = make_grouper("ab")
    groups = instant(grouper, 0, "a") + instant(grouper, apart_ms, "b") + grouper.flush()
    assert summary(groups) == expected


def test_a_dead_camera_is_waited_for_three_times_and_taken_back_when_it_returns():
    grouper = make_grouper()
    for ms in (0, 1000, 2000):
        assert instant(grouper, ms, "ab") == []
        assert summary(grouper.poll((ms + 300) * MS)) == [(ms, "ab")]
    assert summary(instant(grouper, 3000, "ab")) == [(3000, "ab")]
    assert grouper.health["c"].problem and grouper.health["a"].problem is None
    assert summary(instant(grouper, 4000, "abc")) == [(4000, "ab")]
    assert summary(instant(grouper, 5000, "abc")) == [(5000, "abc")]
    assert grouper.health["c"].drops == {"late": 1} and grouper.health["c"].problem is None


def test_a_fast_camera_that_returns_is_not_left_one_frame_out_of_step():
    grouper = make_grouper()
    groups = []
    for step in range(40):
        groups += instant(grouper, 33 * step, "ab" if 5 <= step < 25 else "cab", tag=step)
    assert len(groups) == 40 and len(groups[-1].views) == 3
    assert all(view.image[0, 0, 0] == step for step, group in enumerate(groups) for view in group.views)


def test_a_group_waits_for_the_sample_after_its_exposure_and_interpolates_across_north():
    grouper = make_grouper("a")
    grouper.add_attitude(0, Attitude(-2.0, 1.0, 358.0), 0)
    grouper.add_height(0, Height(100.0), 0)
    assert grouper.add_image("a", 75 * MS, image(), 80 * MS) == []
    assert grouper.add_attitude(100 * MS, Attitude(2.0, 5.0, 6.0), 100 * MS) == []
    (group,) = grouper.add_height(100 * MS, Height(104.0), 100 * MS)
    assert (group.attitude.roll_deg, group.attitude.pitch_deg, group.attitude.heading_deg) == pytest.approx((1, 4, 4))
    assert group.height.height_m == pytest.approx(103)


def test_a_missing_sensor_stops_being_waited_for():
    grouper = make_grouper("a")
    released_at_once = []
    for ms in range(0, 5000, 1000):
        grouper.add_attitude(ms * MS, LEVEL, ms * MS)
        released_at_once.append(len(grouper.add_image("a", ms * MS, image(), ms * MS)))
    assert released_at_once == [0, 0, 0, 1, 1]


def test_stale_samples_and_other_datums_are_not_blended():
    history = SensorHistory(GroupingSettings())
    history.attitude.add(0, LEVEL)
    history.attitude.add(1000 * MS, Attitude(20.0, 0.0, None))
    history.height.add(0, Height(100.0))
    history.height.add(1000 * MS, Height(500.0, Datum.SEA_LEVEL))
    assert history.group(100 * MS, ()).attitude == LEVEL
    assert history.group(400 * MS, ()).attitude is None
    assert history.group(400 * MS, ()).height == Height(100.0)
    assert history.group(2100 * MS, ()).height is None


def test_a_flight_that_loops_gives_all_its_groups_again():
    grouper = make_grouper()
    stamps = [0, 200, 400] * 3
    groups = [group for step, ms in enumerate(stamps) for group in instant(grouper, ms, "abc", now_ms=200 * step)]
    assert summary(groups) == [(ms, "abc") for ms in stamps]
    assert all(group.attitude == LEVEL for group in groups)


def test_one_wild_stamp_does_not_block_the_groups_after_it():
    grouper = make_grouper()
    grouper.add_image("b", 10**15, image(), 0)
    groups = [group for ms in (500, 1000) for group in instant(grouper, ms, "abc")]
    assert summary(groups)[1:] == [(500, "abc"), (1000, "abc")]


def test_repeated_and_wrongly_sized_frames_are_dropped_and_counted():
    grouper = make_grouper("ab")
    instant(grouper, 0, "aa")
    assert summary(grouper.add_image("b", 0, np.zeros((6, 8, 3), np.uint8), 0)) == [(0, "a")]
    assert grouper.health["a"].drops == {"repeated": 1} and grouper.health["b"].drops == {"wrong_size": 1}
    assert "8 x 6" in grouper.health["b"].problem


def test_camera_info_replaces_the_rigs_lens():
    grouper = make_grouper("a")
    grouper.set_lens("a", Lens.from_hfov(4, 3, 60))
    grouper.set_lens("a", None)
    assert instant(grouper, 0, "a")[0].views[0].camera.lens.hfov_deg == pytest.approx(60)


def test_the_queue_is_bounded_while_the_arrival_clock_stands_still():
    grouper = make_grouper(max_pending=4, dead_after=1000)
    groups = [group for step in range(20) for group in instant(grouper, 100 * step, "a", now_ms=0)]
    assert len(groups) == 16


@pytest.mark.parametrize("seed", range(10))
def test_jitter_delay_and_loss_never_mix_instants_or_lose_a_frame_unreported(seed):
    rng = random.Random(seed)
    grouper = make_grouper("abcde")
    frames = []
    for step in range(50):
        for name in "abcde":
            if rng.random() > 0.15:
                stamp_ns = 200 * MS * step + rng.randrange(50 * MS)
                frames.append((stamp_ns + rng.randrange(140 * MS), name, stamp_ns, step))
    groups = []
    for now_ns, name, stamp_ns, step in sorted(frames):
        groups += grouper.add_image(name, stamp_ns, image(step), now_ns)
    groups += grouper.flush()
    assert [{view.image[0, 0, 0] for view in group.views} for group in groups] == [{step} for step in range(50)]
    dropped = sum(health.drops.total() for health in grouper.health.values())
    assert sum(len(group.views) for group in groups) + dropped == len(frames)
    assert dropped <= 3
