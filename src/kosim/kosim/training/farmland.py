"""Procedural farmland in several years. Parcels, tracks, soil and most trees last; crops and furrows do not."""

import cv2
import numpy as np
from numpy.random import Generator

from kosim.arrays import Array
from kosim.training.appearance import smooth_noise

_BLOCK_PX = 384  # Each square of this side is one block of parallel strips, with a track around it.
_CROPS = np.array(
    [(150, 128, 100), (112, 96, 78), (186, 170, 124), (98, 122, 72), (62, 92, 56), (128, 134, 88), (110, 118, 84)],
    np.float32,
)
_WOODED, _ORCHARD = 0.04, 0.05  # Shares of the parcels.


def farmland(seed: int, blocks: int = 6, years: int = 3) -> list[Array]:
    """One RGBA image for each year, at about 0.7 m per pixel."""
    rng = np.random.default_rng(seed)
    rows = [np.concatenate([_block(rng, years) for _ in range(blocks)], axis=2) for _ in range(blocks)]
    return [cv2.cvtColor(image.clip(0, 255).astype(np.uint8), cv2.COLOR_RGB2RGBA) for image in np.hstack(rows)]


def _block(rng: Generator, years: int) -> Array:
    down, right = np.mgrid[:_BLOCK_PX, :_BLOCK_PX].astype(np.float32)
    slant = rng.normal(0, 0.3)
    across = right + slant * down + rng.uniform(0, 3) * smooth_noise(rng, _BLOCK_PX, 2)[..., 0]
    along = down - slant * right
    width_px = np.exp(rng.uniform(np.log(10), np.log(110)))
    edges = np.cumsum(width_px * rng.lognormal(0, 0.6, int(4 * _BLOCK_PX / width_px) + 4)) - _BLOCK_PX
    strip = np.searchsorted(edges, across)
    cuts = rng.uniform(-0.6, 1.6, (2, len(edges) + 1)) * _BLOCK_PX
    parcel = 3 * strip + (along > cuts[0][strip]) + (along > cuts[1][strip])
    count = 3 * (len(edges) + 1)

    margins = (cv2.dilate(strip.astype(np.float32), np.ones((1, 3))) != strip) & (rng.random(count) < 0.35)[strip]
    tracks = np.minimum(right * rng.choice([1, 99]), down) + 1 < rng.uniform(3, 8)
    soil = _mottle(rng)
    use = rng.random(count)[parcel]
    spacing = int(rng.integers(6, 11))
    planted = (use < _ORCHARD) & (across.astype(int) % spacing == 0) & (along.astype(int) % spacing == 0)
    density = np.exp(rng.normal(-9.5, 1.4) + smooth_noise(rng, _BLOCK_PX, 6)[..., 0]) * (1 + 25 * margins)
    trees = np.argwhere(planted | (rng.random(use.shape) < density + 0.03 * (use > 1 - _WOODED)))[:, ::-1]
    radii_px = np.where(planted[trees[:, 1], trees[:, 0]], spacing / 3.5, rng.lognormal(1.2, 0.35, len(trees)))

    images = []
    for _ in range(years):
        # Neighbouring strips are often worked as one, so only some boundaries show in any year.
        worked = np.cumsum(rng.random(count) < rng.uniform(0.4, 0.95))[strip]
        field = np.where((rng.random(count) < 0.5)[strip], 3 * worked, 3 * worked + parcel % 3) % count
        image = _crops(rng, field, count, across, along, soil)
        image[margins] += 0.7 * rng.random() * (_CROPS[rng.integers(3, 7)] * 0.85 - image[margins])
        image[tracks] += rng.uniform(0.3, 1) * (np.array([196, 186, 164]) - image[tracks])
        standing = (
            rng.random(len(trees))
            < (rng.uniform(0.7, 1, count) * (rng.random(count) < 0.85))[parcel[trees[:, 1], trees[:, 0]]]
        )
        images.append(_planted(rng, image, trees[standing], radii_px[standing]))
    return np.stack(images)


def _mottle(rng: Generator) -> Array:
    octaves = [smooth_noise(rng, _BLOCK_PX, cells)[..., 0] * (4 / cells) ** 0.45 for cells in (4, 10, 26, 70)]
    return np.sum(octaves, axis=0) / 1.4


def _crops(rng: Generator, field: Array, count: int, across: Array, along: Array, soil: Array) -> Array:
    def each(values: Array) -> Array:
        return values.astype(np.float32)[field]

    colours = _CROPS[rng.integers(len(_CROPS), size=count)] * rng.lognormal(0, 0.1, (count, 1))
    colours += rng.uniform(0, 0.7) * (colours.mean(axis=0) - colours)
    passes = rng.standard_normal(4096).astype(np.float32)
    rows = np.where(each(rng.random(count)) < 0.9, across, along) + each(rng.uniform(1000, 3000, count))
    shade = each(rng.normal(0.03, 0.04, count)) * soil + each(rng.uniform(0, 0.06, count)) * _mottle(rng)
    shade += each(rng.exponential(0.02, count)) * np.sin(rows * each(rng.uniform(0.3, 1.8, count)))
    shade += each(rng.exponential(0.025, count)) * passes[(rows / 2.5).astype(int)]
    shade += each(rng.exponential(0.03, count)) * smooth_noise(rng, _BLOCK_PX, 170)[..., 0]
    return each(colours) * (1 + shade[..., None])


def _planted(rng: Generator, image: Array, trees: Array, radii_px: Array) -> Array:
    crowns = np.zeros(image.shape[:2], np.uint8)
    grown = radii_px * rng.lognormal(0, 0.15) * rng.lognormal(0, 0.2, len(trees))
    for centre, radius in zip(trees + rng.normal(0, 0.6, trees.shape), grown, strict=True):
        cv2.circle(crowns, np.rint(centre * 4).astype(int).tolist(), round(radius * 4), 255, -1, cv2.LINE_AA, 2)
    leaves = smooth_noise(rng, _BLOCK_PX, 130)
    cover = (cv2.blur(crowns, (3, 3))[..., None] / np.float32(255) * (1.3 + 0.4 * leaves)).clip(0, 1)
    shadow = np.roll(cover, rng.integers(-4, 5, 2), (0, 1)) * rng.uniform(0.2, 0.7)
    foliage = _CROPS[4] * rng.uniform(0.7, 1.3) * (1 + 0.18 * leaves)
    return image * (1 - shadow) * (1 - cover) + cover * foliage
