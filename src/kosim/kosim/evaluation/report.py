"""The report: one HTML file that needs nothing else."""

import math
from collections.abc import Sequence
from pathlib import Path

import jinja2

from kosim.evaluation import wording
from kosim.evaluation.scoring import WRONG_M, Metrics, Scored
from kosim.evaluation.track_picture import draw_track
from kosim.maps.folder import Map

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "data"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_report(groups: Sequence[Scored], metrics: Metrics, map_: Map, title: str, notes: Sequence[str] = ()) -> str:
    """`groups` are in order of time."""
    start_ns, end_ns = (groups[0].record.stamp_ns, groups[-1].record.stamp_ns) if groups else (0, 0)
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=title,
        notes=notes,
        sources=map_.manifest.sources,
        metrics=metrics,
        picture=draw_track(groups, map_),
        start_ns=start_ns,
        time_ticks=_ticks((end_ns - start_ns) / 1e9, 10),
        error_ticks=_ticks(metrics.error_m.max if metrics.error_m else 0.0, 5),
        wording=wording,
        wrong_m=WRONG_M,
    )


def _ticks(top: float, most_steps: int) -> list[float]:
    """Round numbers from 0 to at least `top`."""
    top = max(top, 1.0)
    power = 10.0 ** math.floor(math.log10(top / most_steps))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * most_steps >= top)
    return [step * index for index in range(math.ceil(top / step) + 1)]
