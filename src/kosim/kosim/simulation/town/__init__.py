"""A seeded procedural town. On its plan a point is a complex number: east + north * 1j, in metres."""

from kosim.simulation.town.town import DAEJEON, Town

__all__ = ["DAEJEON", "Town"]
