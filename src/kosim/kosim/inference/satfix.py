"""The trained SatFix networks: crops in, a heat map and a few poses for each out."""

from enum import Enum
from typing import NamedTuple

from pydantic import Field

from kosim.arrays import Array
from kosim.errors import ModelError
from kosim.inference.runner import OnnxRunner, Runner
from kosim.inference.weights import SHIPPED, find_weights
from kosim.settings import Settings

TOKENS = 128
"""Of a view. An unused one is all zero."""

EVIDENCE_CHANNELS, CLIP_CHANNELS, FIRST_VECTOR = 16, slice(6, 8), 8
"""The first is the correlation's score, and two come from a clip's other views. The rest, from FIRST_VECTOR on, are
(column, row) pairs, starting with the heading."""

HYPOTHESES, PEAK_CELLS = 3, 4
"""For each crop: so many peaks of the heat map, each owning the cells this near."""


class Checkpoint(Enum):
    FLIGHT = "flight"
    """For a level mosaic."""
    PAPER = "paper"
    """For raw views."""

    @property
    def file(self) -> str:
        return f"satfix_{self.value}.onnx"


class SatFixSettings(Settings):
    flight_weights: str = ""
    """An ONNX file from `kosim train satfix flight`. Empty for the shipped weights."""
    paper_weights: str = ""
    """The same from `kosim train satfix paper`."""
    threads: int = Field(default=1, ge=0)
    """CPU threads for the networks; 0 for one per core."""


class Inputs(NamedTuple):
    """All float32."""

    map: Array
    """N x descriptor channels x G x G, for an even G."""
    tokens: Array
    """N x TOKENS x (descriptor channels + 2)."""
    evidence: Array
    """N x EVIDENCE_CHANNELS x 2G x 2G."""


class Outputs(NamedTuple):
    heat: Array
    """N x 2G x 2G: the log-odds that the body is in each cell. Their softmax is the paper's heat map."""
    positions: Array
    """N x HYPOTHESES x (column, row), in heat cells from the crop's corner. The likeliest cell's is first."""
    headings: Array
    """N x HYPOTHESES unit vectors (north, east)."""
    odds: Array
    """N x HYPOTHESES: the log-odds of each peak."""


class SatFixModel:
    def __init__(self, checkpoint: Checkpoint, settings: SatFixSettings | None = None) -> None:
        settings, setting = settings or SatFixSettings(), f"{checkpoint.value}_weights"
        path, self.model_hash = find_weights(getattr(settings, setting), SHIPPED / checkpoint.file, f"satfix.{setting}")
        self._runner: Runner = OnnxRunner(path, settings.threads)
        if self._runner.notes.get("checkpoint") != checkpoint.value:
            raise ModelError(f"{path} is not SatFix's {checkpoint.value} checkpoint; check satfix.{setting}")

    def run(self, inputs: Inputs) -> Outputs:
        return Outputs(**self._runner.run(inputs._asdict()))
