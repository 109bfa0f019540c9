"""SatFix as its paper runs it: raw pictures and one crop of map in, a pose for each picture out."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from kosim.arrays import Array
from kosim.errors import InputError
from kosim.geometry.raster import Raster
from kosim.inference.encoder import Encoder
from kosim.inference.satfix import Checkpoint, SatFixModel
from kosim.localization.crops import clip_crops, sight_raw
from kosim.localization.gallery import Galleries, Gallery
from kosim.localization.messages import Queries
from kosim.localization.pyramid import LEVELS_M
from kosim.localization.raw_views import lensless, raw_queries
from kosim.localization.satfix import Heat, heats
from kosim.localization.settings import LocalizerSettings

CLIP_LEVELS = (2, 3, 4, 5)
"""At 45 degrees and with the assumed lens, these serve heights of about 105 to 420 m."""

MOST_VIEWS = 9
_CROP_SIDES_M = (300, 1500)


def crop_galleries(crop: Raster, encoder: Encoder) -> Galleries:
    def at(resolution_m: float) -> Raster:
        zoom = crop.resolution_m / resolution_m
        values = cv2.resize(crop.values, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        values[values[..., 3] < 250] = 0
        return replace(crop, values=values, resolution_m=resolution_m)

    return {level: Gallery.of(at(LEVELS_M[level]), encoder) for level in CLIP_LEVELS}


class ClipLocalizer:
    """Knows nothing of attitude, height or lens. Its poses are SatFix's own: neither aligned nor verified."""

    def __init__(self, settings: LocalizerSettings | None = None) -> None:
        settings = settings or LocalizerSettings()
        self.encoder, self.model = Encoder(settings.encoder), SatFixModel(Checkpoint.PAPER, settings.satfix)

    def locate(self, crop: Raster, images: Sequence[Array]) -> list[Heat]:
        """For a square, north-up RGBA crop and a clip's upright RGB pictures, in order: a result for each picture."""
        rows, columns = crop.values.shape[:2]
        side_m = columns * crop.resolution_m
        if crop.values.shape != (columns, columns, 4) or not _CROP_SIDES_M[0] <= side_m <= _CROP_SIDES_M[1]:
            raise InputError(
                f"a crop is a square of RGBA, {_CROP_SIDES_M[0]} to {_CROP_SIDES_M[1]} m across; "
                f"this one is {crop.values.shape}, and {side_m:.0f} m"
            )
        if not 1 <= len(images) <= MOST_VIEWS:
            raise InputError(f"a clip has 1 to {MOST_VIEWS} pictures, not {len(images)}")
        galleries = crop_galleries(crop, self.encoder)
        middle_m = crop.to_position(np.array([[columns, rows]]) / 2 - 0.5)
        clip = [(queries, sight_raw(galleries, queries, middle_m, side_m)) for queries in map(self.describe, images)]
        return heats(self.model, clip_crops(galleries, clip, side_m))

    def describe(self, image: Array) -> Queries:
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise InputError(f"a picture is rows x columns x RGB bytes, not {image.shape} of {image.dtype}")
        queries = raw_queries(self.encoder, (lensless(image),))
        assert queries is not None
        return queries.for_levels(CLIP_LEVELS)
