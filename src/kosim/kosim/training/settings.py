"""The recipe of a training run. The defaults are those of the shipped encoder."""

from pydantic import Field

from kosim.settings import Settings


class TrainingSettings(Settings):
    steps: int = Field(default=21_000, gt=0)
    batch: int = Field(default=2, ge=2)
    """Squares of map a step, in each process. Each has four queries, and look-alikes come in twos."""
    learning_rate: float = Field(default=6e-3, gt=0)
    descriptor_weight: float = Field(default=0.5, ge=0)
    """The retrieval loss's weight, against 1 for the dense features' loss."""
    towns: int = Field(default=4, ge=0)
    """Procedural towns to add. Their seeds count up from FIRST_TOWN_SEED."""
    farms: int = Field(default=12, ge=0)
    """Stretches of procedural farmland to add, of 2.6 km² each."""
    mined_share: float = Field(default=0.35, ge=0, le=1)
    """The share of the squares that come in pairs of look-alikes."""
    bfloat16: bool = False
    """Half as fast again on a GPU or a CPU that has it, and far slower on one that does not."""
    hold_out: tuple[str, ...] = ()
    """Patterns of place names that are kept for validation."""
    hold_out_strip: tuple[str, ...] = ()
    """Patterns of place names whose eastern quarter is kept for validation."""
    checkpoint_steps: int = Field(default=500, gt=0)
    """Hard negatives are mined afresh after each checkpoint."""
    seed: int = Field(default=0, ge=0)


FIRST_TOWN_SEED = 1_000_000
"""Far from the seeds that people type, so that a town flown for a score is not one that was trained on."""
