"""The two dates on which the town is seen: the day of the flight, and the day its satellite map was taken."""

import cmath
import math
from dataclasses import dataclass
from random import Random
from typing import Literal

from kosim.simulation.town.quads import Colour

EpochName = Literal["map", "flight"]

SHADOW_RGB = (0.43, 0.48, 0.58)
"""What is left of the light in a shadow, where only the sky shines."""


@dataclass(frozen=True)
class Season:
    grass: Colour
    water: Colour
    crops: tuple[Colour, ...]
    broadleaves: tuple[Colour, ...]
    conifers: tuple[Colour, ...] = ((52, 76, 52), (60, 84, 54), (48, 70, 54))


_SUMMER = Season(
    grass=(104, 122, 76),
    water=(66, 90, 88),
    crops=((96, 126, 68), (112, 136, 74), (80, 110, 66), (128, 140, 84), (152, 132, 104), (104, 128, 80)),
    broadleaves=((76, 106, 56), (88, 116, 60), (68, 98, 56), (98, 120, 62)),
)
_AUTUMN = Season(
    grass=(134, 130, 92),
    water=(58, 78, 88),
    crops=((176, 158, 100), (160, 144, 108), (136, 116, 92), (110, 122, 80), (184, 170, 130), (122, 106, 88)),
    broadleaves=((122, 108, 62), (128, 96, 60), (96, 104, 60), (140, 122, 70)),
)
_SPRING = Season(
    grass=(130, 134, 96),
    water=(84, 100, 96),
    crops=((150, 130, 106), (128, 112, 94), (168, 150, 124), (106, 114, 104), (118, 136, 86), (140, 126, 104)),
    broadleaves=((118, 130, 80), (116, 112, 86), (104, 122, 72), (130, 126, 96)),
)


@dataclass(frozen=True)
class Epoch:
    season: Season
    towards_sun: complex
    """A unit direction on the ground."""
    sun_elevation_rad: float
    changed_share: float
    """Of lots that are not as they are on the day of the flight."""
    haze: float
    seed: int

    @classmethod
    def of(cls, name: EpochName, town_seed: int) -> "Epoch":
        """The satellite passes before noon in spring or autumn; the flight is on a summer afternoon."""
        rng = Random(f"{town_seed} {name}")
        season, bearings_deg, elevations_deg, changed_share, haze = {
            "flight": (_SUMMER, (215, 260), (48, 62), 0.0, 0.04),
            "map": (rng.choice([_AUTUMN, _SPRING]), (135, 165), (42, 54), 0.06, 0.12),
        }[name]
        towards_sun = cmath.rect(1, math.radians(90 - rng.uniform(*bearings_deg)))
        return cls(
            season, towards_sun, math.radians(rng.uniform(*elevations_deg)), changed_share, haze, rng.getrandbits(32)
        )

    @property
    def shadow(self) -> complex:
        """Where the shadow of a point one metre up falls."""
        return -self.towards_sun / math.tan(self.sun_elevation_rad)

    @property
    def sun(self) -> tuple[float, float, float]:
        """The unit vector to the sun: east, north, up."""
        level = self.towards_sun * math.cos(self.sun_elevation_rad)
        return level.real, level.imag, math.sin(self.sun_elevation_rad)
