"""The recipes of training runs. The defaults are those of the shipped weights."""

from pydantic import Field

from kosim.inference.satfix import Checkpoint
from kosim.settings import Settings


class RunSettings(Settings):
    steps: int = Field(gt=0)
    learning_rate: float = Field(default=6e-3, gt=0)
    towns: int = Field(default=4, ge=0)
    """Procedural towns to add. Their seeds count up from FIRST_TOWN_SEED."""
    farms: int = Field(default=12, ge=0)
    """Stretches of procedural farmland to add, of 2.6 km² each."""
    bfloat16: bool = False
    """Half as fast again on a CPU that has it, and far slower on one that does not."""
    hold_out: tuple[str, ...] = ()
    """Patterns of place names that are kept for validation."""
    hold_out_strip: tuple[str, ...] = ()
    """Patterns of place names whose eastern quarter is kept for validation."""
    checkpoint_steps: int = Field(default=500, gt=0)
    """The encoder's hard negatives are mined afresh after each checkpoint."""
    seed: int = Field(default=0, ge=0)


class TrainingSettings(RunSettings):
    """For the encoder."""

    steps: int = Field(default=21_000, gt=0)
    batch: int = Field(default=2, ge=2)
    """Squares of map a step, in each process. Each has four queries, and look-alikes come in twos."""
    descriptor_weight: float = Field(default=0.5, ge=0)
    """The retrieval loss's weight, against 1 for the dense features' loss."""
    mined_share: float = Field(default=0.35, ge=0, le=1)
    """The share of the squares that come in pairs of look-alikes."""


class SatFixTraining(RunSettings):
    checkpoint: Checkpoint
    scenes: int = Field(gt=0)
    """Sheets of 16 searches for the flight checkpoint; clips for the paper's."""
    batch: int = Field(gt=0)
    """Crops a step."""
    learning_rate: float = Field(default=3e-3, gt=0)
    encoder: str = ""
    """The backbone's ONNX file. Empty for the shipped one."""
    correlation: bool = True
    """Without it the decoder has only the cross-attention, though the correlation still picks the view's tokens."""


SATFIX_RECIPES = {
    "flight": {"scenes": 360, "steps": 7000, "batch": 64},
    "paper": {"scenes": 700, "steps": 3000, "batch": 6},
}

FIRST_TOWN_SEED = 1_000_000
"""Far from the seeds that people type, so that a town flown for a score is not one that was trained on."""
