"""Real imagery of different dates, through the commands that users run."""

import csv
import subprocess
import sys
from statistics import median

import pyproj


def localize(flight, ortho, folder):
    """Each group's row of fixes.csv and of truth.csv, by time."""
    kosim = [sys.executable, "-m", "kosim"]
    subprocess.run([*kosim, "map", "build", ortho, "-o", folder / "map"], check=True)
    subprocess.run(
        [*kosim, "localize", flight / "frames.csv", "--map", folder / "map", "-o", folder / "run"], check=True
    )
    return table(folder / "run" / "fixes.csv"), table(flight / "truth.csv")


def table(path):
    return {float(row["time_s"]): row for row in csv.DictReader(path.read_text().splitlines())}


def errors_m(fixes, truth):
    def point(row):
        return float(row["lon"]), float(row["lat"])

    fixed = [time for time, row in fixes.items() if row["status"] == "fix"]
    return {time: pyproj.Geod(ellps="WGS84").inv(*point(fixes[time]), *point(truth[time]))[2] for time in fixed}


def test_five_views_rendered_by_other_code_are_placed_on_a_map_six_years_older(data, tmp_path):
    fixes, truth = localize(data / "test/erie_flight", data / "test/erie/ortho_2011.tif", tmp_path)
    errors = errors_m(fixes, truth)
    turns = [float(fixes[time]["heading_deg"]) - float(truth[time]["heading_deg"]) for time in errors]
    assert len(errors) >= 0.9 * len(truth)
    assert median(errors.values()) <= 3
    assert median(abs((turn + 180) % 360 - 180) for turn in turns) <= 1


def test_a_real_flight_with_one_oblique_camera_is_placed_and_never_far_wrong(data, tmp_path):
    flight = data / "test/ariel"
    errors = errors_m(*localize(flight, flight / "map.tif", tmp_path))
    with_heading = [time for time, row in table(flight / "frames.csv").items() if row["heading_deg"]]
    assert sum(errors.get(time, 99) <= 25 for time in with_heading) >= 0.8 * len(with_heading)
    assert max(errors.values()) <= 50
