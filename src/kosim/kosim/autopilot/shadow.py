"""The shadow mode: each fix against the vehicle's GNSS at its exposure, in a file. It has no link to send on."""

import csv
import os
import time
from collections import deque
from pathlib import Path

from kosim.errors import InputError
from kosim.evaluation.scoring import compare, spread
from kosim.flightlog.estimates import Estimate
from kosim.flightlog.fixes import Record, format_time
from kosim.flightlog.truth import MAX_GAP_S, TruthPose, TruthTrack

COLUMNS = ("time_s", "status", "reason", "lat", "lon", "gnss_lat", "gnss_lon", "error_m", "in_95_ellipse")

# Ten seconds of a 20 Hz receiver: far longer than a fix is on its way.
_MAX_GNSS_SAMPLES = 200
# The diagnostics cover the last minute, at two groups a second.
_RECENT_GROUPS = 120


class Shadow:
    def __init__(self, folder: Path) -> None:
        # With the process, because a computer without GNSS may start at the same time of day on every flight.
        self.path = folder / f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{os.getpid()}.csv"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("x", buffering=1, encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"cannot write the shadow log in {folder}: {error.strerror}") from error
        self._writer = csv.DictWriter(self._file, COLUMNS, lineterminator="\n")
        self._writer.writeheader()
        self._gnss: deque[TruthPose] = deque(maxlen=_MAX_GNSS_SAMPLES)
        self._waiting: deque[Record] = deque()
        self._recent_errors_m: deque[float | None] = deque(maxlen=_RECENT_GROUPS)
        self._compared = 0
        self._problem: str | None = "no fix has been compared yet"

    def add_estimate(self, estimate: Estimate) -> None:
        self._waiting.append(Record.from_estimate(estimate))
        self._write_ready()

    def add_gnss(self, pose: TruthPose | None) -> None:
        if pose:
            self._gnss.append(pose)
            self._write_ready()

    def report(self) -> tuple[str | None, dict[str, object]]:
        """What is wrong, if anything, and the figures so far."""
        figures: dict[str, object] = {"compared": self._compared}
        if errors_m := spread(self._recent_errors_m):
            figures |= {"recent_median_m": round(errors_m.median, 1), "recent_max_m": round(errors_m.max, 1)}
        return self._problem, figures

    def close(self) -> None:
        while self._waiting:
            self._write(self._waiting.popleft())
        self._file.close()

    def _write_ready(self) -> None:
        """A group waits for the GNSS sample after its exposure, until that could no longer count."""
        while self._waiting:
            stamp_ns = self._waiting[0].stamp_ns
            passed = self._gnss and self._gnss[-1].stamp_ns >= stamp_ns
            if not passed and abs(self._waiting[-1].stamp_ns - stamp_ns) <= MAX_GAP_S * 1e9:
                return
            self._write(self._waiting.popleft())

    def _write(self, record: Record) -> None:
        scored, fix = compare(record, TruthTrack(self._gnss).at(record.stamp_ns)), record.position
        row = {"time_s": format_time(record.stamp_ns), "status": "fix" if fix else "no_fix", "reason": record.reason}
        if fix:
            row |= {"lat": f"{fix.lat_deg:.8f}", "lon": f"{fix.lon_deg:.8f}"}
        if scored.truth:
            row |= {"gnss_lat": f"{scored.truth.lat_deg:.8f}", "gnss_lon": f"{scored.truth.lon_deg:.8f}"}
        if scored.error_m is not None:
            row |= {"error_m": f"{scored.error_m:.2f}", "in_95_ellipse": "1" if scored.in_ellipse else "0"}
            self._compared += 1
        self._writer.writerow(row)
        self._recent_errors_m.append(scored.error_m)
        self._problem = None if scored.truth else "no GNSS position at the last exposure"
