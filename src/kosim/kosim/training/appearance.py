"""Synthetic differences between two looks at the same ground. Images are float32 RGB in 0..1."""

import cv2
import numpy as np
from numpy.random import Generator

from kosim.arrays import Array

_LUMA = np.array([0.3, 0.59, 0.11], np.float32)


def smooth_noise(rng: Generator, side: int, cells: int, channels: int = 1) -> Array:
    """Unit noise that varies about `cells` times across a square."""
    coarse = rng.standard_normal((cells + 1, cells + 1, channels), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, channels)


def change_ground(rng: Generator, image: Array, elsewhere: Array) -> Array:
    """Another year: other crops, another sun, and some ground rebuilt to look like `elsewhere`."""
    side = len(image)
    # A random function of the smoothed colour gives each field its own new tone and keeps the boundaries in place.
    tone = cv2.medianBlur((image.clip(0, 1) * 255).astype(np.uint8), int(rng.choice([3, 5]))).astype(np.float32) / 255
    contrast = float(tone.std()) + 0.02
    phase = cv2.transform(tone, rng.normal(0, 0.7 / contrast, (3, 3))) + rng.uniform(0, 6.3, 3).astype(np.float32)
    mixing = (rng.normal(0, 0.5, (1, 3)) + rng.normal(0, 0.2, (3, 3))) * contrast * rng.uniform(0, 1.3)
    recoloured = tone + cv2.transform(np.sin(phase), mixing)

    # Fine texture such as crowns and furrows survives in some places and is new in others.
    kept = np.clip(rng.uniform(0.3, 1.0) + 0.4 * smooth_noise(rng, side, 4), 0, 1)
    image = recoloured + kept * (image - tone) + (1 - kept) * (elsewhere - cv2.blur(elsewhere, (4, 4)))

    # Bright things are taken to be tall, and shade what lies to one side of them.
    luma = cv2.blur(image @ _LUMA, (2, 2))
    shade = np.roll(luma, rng.integers(-3, 4, 2), (0, 1)) - luma
    image = image * (1 - np.clip(shade / contrast * rng.uniform(0, 0.5), 0, 0.6))[..., None]

    for _ in range(rng.integers(0, 5)):
        plot = np.zeros((side, side), np.uint8)
        box = (tuple(rng.uniform(0, side, 2)), tuple(rng.uniform(5, side / 2.5, 2)), rng.uniform(0, 180))
        cv2.fillConvexPoly(plot, cv2.boxPoints(box).astype(np.int32), 1)
        image = np.where(plot[..., None], elsewhere if rng.random() < 0.5 else _new_crop(rng, image, contrast), image)
    return image


def _new_crop(rng: Generator, image: Array, contrast: float) -> Array:
    along = np.arange(len(image), dtype=np.float32)
    down, across = rng.normal(0, 0.8, 2).tolist()
    furrows = np.sin(down * along[:, None] + across * along)[..., None] * contrast * rng.uniform(0, 0.4)
    return image + furrows + (contrast * (rng.normal(0, 0.8) + rng.normal(0, 0.2, 3))).astype(np.float32)


def change_camera(rng: Generator, image: Array) -> Array:
    """Another camera on another day: colour, exposure, cloud shadow, haze, blur, noise, or no colour at all."""
    side = len(image)
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.4, 1.6)
    colour = saturation * (np.eye(3) + rng.normal(0, 0.07, (3, 3))) + (1 - saturation) * _LUMA
    image = cv2.pow(cv2.transform(image, colour).clip(1e-3, 1), float(np.exp(rng.normal(0, 0.25))))
    light = np.exp(rng.normal(0, 0.2) + rng.uniform(0, 0.2) * smooth_noise(rng, side, 3))
    haze = rng.uniform(0, 0.6) * rng.random()
    image = image * (light * (1 - haze)) + haze * rng.uniform(0.5, 0.9)
    choice = rng.random()
    if choice < 0.45:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.1), sigmaY=rng.uniform(0.3, 1.1))
    elif choice < 0.6:
        image = image + rng.uniform(0, 1.2) * (image - cv2.blur(image, (3, 3)))
    return (image + rng.uniform(0, 0.012) * rng.standard_normal((side, side, 1), np.float32)).clip(0, 1)
