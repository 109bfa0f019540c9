"""How often one group, with no earlier position, finds itself on a whole map; and whether it is ever wrong.

    python benchmarks/blind_start.py DATA WORK [--split val] [--groups 200] [--only forest]

Prints a Markdown table. WORK keeps the maps, and one line of JSON for each group.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import typer
from grounds import REACH, Ground, Sample, grounds

from kosim.arrays import Array
from kosim.geometry.attitude import wrap_deg
from kosim.geometry.raster import Raster
from kosim.inference.encoder import Encoder, EncoderSettings
from kosim.localization.embedder import Embedder
from kosim.localization.map_features import MapFeatures
from kosim.localization.messages import Embedding
from kosim.localization.pose import PoseEstimator
from kosim.localization.retriever import Retriever
from kosim.localization.settings import LocalizerSettings
from kosim.localization.verification import objection, same_place

SETTINGS = LocalizerSettings()
NEAR_M, WRONG_M = 10.0, 50.0
PLACE_M = 300.0  # Groups in one square of this side share ground, so intervals resample squares and not groups.
CHI2_95 = 5.991


@dataclass(frozen=True)
class Row:
    kind: str
    heights_m: tuple[int, ...]
    compass: bool = True

    def __str__(self) -> str:
        span = "-".join(map(str, sorted({min(self.heights_m), max(self.heights_m)})))
        return f"{self.kind}, {span} m" + ("" if self.compass else ", no compass")


HIGH = (200, 300, 400, 500, 600)
ROWS = [Row("erie", HIGH), Row("szada", HIGH), Row("erie", (100,)), Row("szada", (100,)), Row("forest", (300,))]
ROWS += [Row("forest", (100,)), Row("erie", (300,), compass=False), Row("town", (100, *HIGH))]


def without(features: MapFeatures, position_m: Array, radius_m: float) -> MapFeatures:
    """The same map with a disc cut out."""

    def cut(raster: Raster) -> Raster:
        column, row = raster.to_pixel(position_m)
        rows, columns = np.ogrid[: raster.values.shape[0], : raster.values.shape[1]]
        values = raster.values.copy()
        values[(columns - column) ** 2 + (rows - row) ** 2 < (radius_m / raster.resolution_m) ** 2] = 0
        return replace(raster, values=values)

    return replace(
        features, features=tuple(map(cut, features.features)), descriptors=tuple(map(cut, features.descriptors))
    )


def search(features: MapFeatures, encoder: Encoder, embedding: Embedding, sample: Sample) -> dict:
    """One search, with what the decision rested on."""
    candidates = Retriever(features, SETTINGS).retrieve(embedding, None)
    pose = PoseEstimator(features, encoder, SETTINGS)
    ranked = pose.compare(embedding, candidates)
    if not ranked:
        return {"fix": False}
    true_m = features.map.grid.to_grid(sample.lat_deg, sample.lon_deg)
    fix, miss_m = pose.measure(ranked[0]), ranked[0].position_m - true_m
    return {
        "fix": objection(ranked) is None,
        "evidence": ranked[0].evidence,
        "lean_m": ranked[0].lean_m,
        "rival": max((other.evidence for other in ranked if not same_place(other, ranked[0])), default=None),
        "parts": ranked[0].parts,
        "error_m": float(np.linalg.norm(miss_m)),
        "heading_error_deg": abs(wrap_deg(fix.heading_deg - sample.heading_deg)),
        "chi2": float(miss_m @ np.linalg.solve(fix.covariance[:2, :2], miss_m)),
        "shortlisted": any(
            np.hypot(patch.east_m - true_m[0], patch.north_m - true_m[1])
            < 2.5 * features.descriptors[patch.level].resolution_m
            for patch in candidates.patches
        ),
    }


def run(row: Row, by_kind: dict[str, list[Ground]], encoder: Encoder, groups: int) -> Iterator[dict]:
    """Each group against its map, and again against a wrong one: its own with the true area cut out, or another's."""
    places = by_kind[row.kind]
    for number, ground in enumerate(places):
        # The most alike ground that is another place.
        elsewhere = next(
            other for other in (*places[number:], *places, *by_kind["szada"]) if not other.overlaps(ground)
        )
        features, other = MapFeatures.open(ground.map, encoder), MapFeatures.open(elsewhere.map, encoder)
        heights_m = np.resize(row.heights_m, len(range(number, groups, len(places)))).tolist()
        for index, sample in enumerate(
            ground.samples(np.random.default_rng([ROWS.index(row), number]), heights_m, row.compass)
        ):
            started = time.process_time()
            embedding = Embedder(encoder, SETTINGS).embed(sample.group, None)
            right = search(features, encoder, embedding, sample)
            cpu_s = time.process_time() - started
            true_m = ground.map.grid.to_grid(sample.lat_deg, sample.lon_deg)
            wrong = other if index % 2 else without(features, true_m, 1.15 * REACH * sample.height_m)
            yield right | {
                "row": str(row),
                "place": f"{ground.site} {true_m // PLACE_M}",
                "height_m": sample.height_m,
                "cpu_s": cpu_s,
                "wrong_map": search(wrong, encoder, embedding, sample),
            }


def table_line(records: list[dict]) -> str:
    fixes = [record for record in records if record["fix"]]
    near = np.array([record["fix"] and record["error_m"] <= NEAR_M for record in records])
    places = np.unique([record["place"] for record in records], return_inverse=True)[1]
    draws = np.random.default_rng(0).integers(0, places.max() + 1, (2000, places.max() + 1))
    low, high = np.percentile(np.bincount(places, near)[draws].sum(1) / np.bincount(places)[draws].sum(1), [2.5, 97.5])

    def median(key: str, among: list[dict]) -> float:
        return float(np.median([record[key] for record in among] or [np.nan]))

    cells = [
        records[0]["row"],
        len(records),
        f"{near.mean():.1%} ({low * 100:.0f}-{high * 100:.0f})",
        f"{len(fixes) / len(records):.1%}",
        f"{np.mean([record.get('shortlisted', False) for record in records]):.0%}",
        f"{median('error_m', fixes):.1f} m, {median('heading_error_deg', fixes):.2f}°",
        f"{np.mean([record['chi2'] <= CHI2_95 for record in fixes] or [np.nan]):.0%}",
        sum(record["error_m"] > WRONG_M for record in fixes),
        sum(record["wrong_map"]["fix"] for record in records),
        f"{median('cpu_s', records):.1f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main(data: Path, work: Path, split: str = "test", groups: int = 200, only: str = "", weights: str = "") -> None:
    by_kind, encoder = grounds(data, work, split), Encoder(EncoderSettings(weights=weights, threads=1))
    print(
        "| Case | Groups | Fixed within 10 m (95% interval) | Fixed | Shortlisted | Median error | In 95% ellipse "
        "| Over 50 m | Wrong-map fixes | CPU s |\n" + "|---" * 10 + "|"
    )
    for row in ROWS:
        if row.kind in by_kind and only in str(row):
            records = list(run(row, by_kind, encoder, groups))
            (work / f"{split} {row}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
            print(table_line(records), flush=True)


if __name__ == "__main__":
    typer.run(main)
