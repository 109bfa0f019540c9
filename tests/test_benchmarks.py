"""The blind start's scripts still run against the product, on a few groups of validation ground."""

import json
import subprocess
import sys
from pathlib import Path

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


def test_groups_are_found_on_their_own_map_and_on_no_wrong_one(data, tmp_path):
    def run(script, *arguments):
        return subprocess.run([sys.executable, BENCHMARKS / script, *arguments], check=True, capture_output=True).stdout

    run("blind_start.py", data, tmp_path, "--split=val", "--groups=6", "--only=szada, 200", "--peaks")
    records = [json.loads(line) for line in (tmp_path / "val-whole/szada, 200-600 m.jsonl").read_text().splitlines()]
    assert sum(record["fix"] and record["error_m"] < 10 for record in records) >= 5
    assert not any(record["wrong_map"]["fix"] for record in records)
    assert b"Of 6 groups" in run("tables.py", "threshold", tmp_path)
    assert sum(record["all_peaks"]["fix"] for record in records) >= 5
    assert b"szada, 200" in run("tables.py", "satfix", tmp_path, "--split=val")
