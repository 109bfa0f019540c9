"""The recipe of a training run. The defaults are those of the shipped encoder."""

from pydantic import Field

from kosim.settings import Settings


class TrainingSettings(Settings):
    steps: int = Field(default=11_000, gt=0)
    batch: int = Field(default=8, gt=0)
    """Pairs a step, in each process."""
    learning_rate: float = Field(default=8e-3, gt=0)
    descriptor_weight: float = Field(default=0.5, ge=0)
    """The retrieval loss's weight, against 1 for the dense features' loss."""
    towns: int = Field(default=4, ge=0)
    """Procedural towns to add. Their seeds count up from FIRST_TOWN_SEED."""
    hold_out: tuple[str, ...] = ()
    """Patterns of place names that are kept for validation."""
    hold_out_strip: tuple[str, ...] = ()
    """Patterns of place names whose eastern quarter is kept for validation."""
    checkpoint_steps: int = Field(default=500, gt=0)
    seed: int = Field(default=0, ge=0)


FIRST_TOWN_SEED = 1_000_000
"""Far from the seeds that people type, so that a town flown for a score is not one that was trained on."""
