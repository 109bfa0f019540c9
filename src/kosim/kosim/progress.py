"""How long jobs report progress without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of a task, the steps done and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """Report to nobody."""
