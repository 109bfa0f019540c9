import csv

import pytest
from autopilot.peer import answer, place, stamp

from kosim.autopilot.shadow import Shadow
from kosim.errors import InputError
from kosim.flightlog.estimates import Estimate, Reason, State
from kosim.flightlog.truth import TruthPose


def rows(shadow):
    return list(csv.DictReader(shadow.path.read_text().splitlines()))


def test_a_fix_is_compared_with_gnss_at_its_exposure_not_with_the_latest(tmp_path):
    shadow = Shadow(tmp_path / "logs")
    shadow.add_gnss(TruthPose(stamp(0), *place(0)))
    shadow.add_estimate(answer(0.3, north_m=3)[0])
    assert rows(shadow) == []
    for time_s in (1, 2):
        shadow.add_gnss(TruthPose(stamp(time_s), *place(time_s)))
    shadow.add_estimate(answer(0.8, north_m=9)[0])
    shadow.add_estimate(Estimate(stamp(1.3), State.TRACKING, None, Reason.NO_MATCH))
    got = [(row["error_m"], row["in_95_ellipse"], row["reason"]) for row in rows(shadow)]
    assert got == [("3.00", "1", ""), ("9.00", "0", ""), ("", "", "no_match")]
    assert shadow.report() == (None, {"compared": 2, "recent_median_m": 6.0, "recent_max_m": 9.0})
    shadow.close()


def test_without_gnss_every_fix_is_still_logged_and_the_lack_is_named(tmp_path):
    shadow = Shadow(tmp_path)
    shadow.add_gnss(TruthPose(stamp(-10), *place(-10)))
    for time_s in range(5):
        shadow.add_gnss(None)
        shadow.add_estimate(answer(time_s)[0])
    assert len(rows(shadow)) == 2 and "no GNSS" in shadow.report()[0]
    shadow.close()
    assert [(row["status"], row["error_m"]) for row in rows(shadow)] == [("fix", "")] * 5


def test_a_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match=r"shadow log in .*taken"):
        Shadow(tmp_path / "taken")
