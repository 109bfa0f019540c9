"""Availability against wrong fixes as the evidence threshold moves, from the records that blind_start.py left.

python benchmarks/threshold.py WORK [--split val]
"""

import json
import math
from pathlib import Path

import numpy as np
import typer
from blind_start import NEAR_M, WRONG_M

from kosim.localization.verification import MAX_RIVAL_SHARE, MIN_EVIDENCE

TAIL_SHARE, RISK = 0.05, 1e-4


def passes(search: dict, threshold: float) -> bool:
    return search.get("evidence", -1) >= threshold and (search["rival"] or 0) <= MAX_RIVAL_SHARE * search["evidence"]


def main(work: Path, split: str = "val") -> None:
    right = [json.loads(line) for path in work.glob(f"{split} *.jsonl") for line in path.read_text().splitlines()]
    wrong = [record["wrong_map"] for record in right]
    print(
        f"| Threshold | Of {len(right)} groups, fixed within 10 m | Over 50 m | Wrong-map fixes |\n" + "|---" * 4 + "|"
    )
    for threshold in sorted({4, 8, 12, MIN_EVIDENCE, 24}):
        errors_m = np.array([record["error_m"] for record in right if passes(record, threshold)])
        fooled = sum(passes(search, threshold) for search in wrong)
        share = (errors_m <= NEAR_M).sum() / len(right)
        print(f"| {threshold:g} | {share:.1%} | {(errors_m > WRONG_M).sum()} | {fooled} |")
    if split == "val":
        evidence = np.array([search.get("evidence", -1) for search in wrong])
        start = np.quantile(evidence, 1 - TAIL_SHARE)
        reach = start + (evidence[evidence > start] - start).mean() * math.log(TAIL_SHARE / RISK)
        print(f"\nWrong maps reached {evidence.max():.1f}; an exponential tail reaches {reach:.1f} at {RISK:g}.")


if __name__ == "__main__":
    typer.run(main)
