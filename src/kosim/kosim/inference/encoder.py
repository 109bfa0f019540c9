"""The trained encoder: images in, dense features and retrieval descriptors out."""

import numpy as np
from pydantic import Field

from kosim.arrays import Array
from kosim.inference.runner import OnnxRunner, Runner
from kosim.inference.weights import SHIPPED, find_weights
from kosim.settings import Settings

SHIPPED_WEIGHTS = SHIPPED / "encoder.onnx"

FEATURE_STRIDE = 2
DESCRIPTOR_STRIDE = 8
"""Pixels for each cell. An image's sides are multiples of this."""

CONTEXT_PX = 96
"""No output depends on pixels further away than this, so tiles with such a margin join without a seam."""

PART_CELLS = 8
PART_GAIN = 30.0
"""Training makes a square of PART_CELLS' mean dot product, times this, the log-odds of that place against others."""

INT8_SCALE = 127
"""Outputs lie within -1..1, and are stored and sent as this many steps each way."""


class EncoderSettings(Settings):
    weights: str = ""
    """An ONNX file from `kosim train encoder`. Empty for the shipped weights."""
    threads: int = Field(default=0, ge=0)
    """CPU threads for the network; 0 for one per core."""


class Encoder:
    def __init__(self, settings: EncoderSettings | None = None) -> None:
        settings = settings or EncoderSettings()
        path, self.model_hash = find_weights(settings.weights, SHIPPED_WEIGHTS, "encoder.weights")
        self._runner: Runner = OnnxRunner(path, settings.threads)

    def encode(self, images: Array) -> tuple[Array, Array]:
        """Features and descriptors, each N x rows x columns x channels, of N x H x W RGBA bytes."""
        planes = np.moveaxis(images, -1, 1).astype(np.float32, order="C")
        planes *= np.float32(1 / 255)
        outputs = self._runner.run({"image": planes})
        return outputs["features"], outputs["descriptors"]


def to_int8(vectors: Array) -> Array:
    return np.rint(vectors * INT8_SCALE).astype(np.int8)
