"""Hard negatives: sites of one place that the network, as it stands, takes for each other."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator

from kosim.arrays import Array
from kosim.inference.encoder import DESCRIPTOR_STRIDE
from kosim.training.pairs import MAP_PX, QUERY_PX, REACH_PX, PairSampler, Site

PAIRS_PER_SHEET = 8
"""About as much ground as a sheet holds. Fewer would spend more on mining, and more would repeat its ground."""

_SHEET_PX = 768
_PATCH_CELLS = 6
# The query on one site is then never in the other's map, where it would count as a wrong place.
_APART_CELLS = (MAP_PX / 2 + REACH_PX + QUERY_PX / 2) / DESCRIPTOR_STRIDE


def look_alikes(sampler: PairSampler, describe: Callable[[Array], Array], rng: Generator) -> list[tuple[Site, Site]]:
    """Pairs from one sheet of ground: each a random site, and the one that is most like it.

    `describe` turns 4 x H x W planes into rows x columns x channels descriptors.
    """
    sheet = sampler.site(rng)
    planes = sheet.planes(int(rng.integers(len(sheet.place.dates))), _SHEET_PX)
    cells = describe(planes)
    ground = cv2.resize(planes[3], cells.shape[:2], interpolation=cv2.INTER_AREA)
    corners = np.argwhere(sliding_window_view(ground, (_PATCH_CELLS,) * 2).min(axis=(2, 3)) > 0.9)
    if not len(corners):
        return []
    blocks = sliding_window_view(cells - cells[ground > 0.9].mean(axis=0), (_PATCH_CELLS,) * 2, axis=(0, 1))
    patches = blocks[tuple(corners.T)].reshape(len(corners), -1)
    offsets_px = (corners[:, ::-1] + (_PATCH_CELLS - len(cells)) / 2) * DESCRIPTOR_STRIDE

    anchors = rng.integers(len(corners), size=PAIRS_PER_SHEET)
    apart = np.abs(corners[anchors, None] - corners).max(axis=2) >= _APART_CELLS
    rivals = np.where(apart, patches[anchors] @ patches.T, -np.inf).argmax(axis=1)
    found = apart.any(axis=1)
    return [
        (sheet.shifted(offsets_px[anchor]), sheet.shifted(offsets_px[rival]))
        for anchor, rival in zip(anchors[found], rivals[found], strict=True)
    ]
