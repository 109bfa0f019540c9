"""The encoder: one small network for mosaics and maps, at every resolution."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FEATURE_CHANNELS = 16
DESCRIPTOR_CHANNELS = 32


class Conv(nn.Module):
    """A stride of 2 goes with an even kernel, so that each output cell is centred on the pixels that it stands for."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.kernel = nn.Conv2d(inputs, outputs, 2 + stride, stride, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.norm(self.kernel(x)), inplace=True)


class Residual(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class EncoderNetwork(nn.Module):
    """Takes N x 4 x H x W (RGB in 0..1, then 1 where there is ground), with sides that are multiples of 8.

    Gives dense features at stride 2 and retrieval descriptors at stride 8. A cell's vector is shorter than 1, and its
    length says how much it is worth matching: a blank field is near zero, and a cell with no ground is zero.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stride2 = nn.Sequential(Conv(4, 32, 2), Conv(32, 32))
        self.stride4 = nn.Sequential(Conv(32, 48, 2), *(Residual(Conv(48, 48)) for _ in range(3)))
        self.stride8 = nn.Sequential(Conv(48, 96, 2), *(Residual(Conv(96, 96)) for _ in range(2)))
        self.context = nn.Conv2d(48, 32, 1)
        self.features = nn.Sequential(Conv(32, 32), nn.Conv2d(32, FEATURE_CHANNELS, 1))
        self.descriptors = nn.Conv2d(96, DESCRIPTOR_CHANNELS, 1)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        mask = image[:, 3:]
        fine = self.stride2(_local_contrast(image[:, :3], mask).contiguous(memory_format=torch.channels_last))
        middle = self.stride4(fine)
        features = self.features(fine + upsample(self.context(middle), 2))
        descriptors = self.descriptors(self.stride8(middle))
        return _squash(features, functional.avg_pool2d(mask, 2)), _squash(descriptors, functional.avg_pool2d(mask, 8))


def upsample(x: Tensor, factor: int) -> Tensor:
    return functional.interpolate(x, scale_factor=factor, mode="bilinear")


def _local_contrast(rgb: Tensor, mask: Tensor) -> Tensor:
    """Remove exposure, haze and colour cast over about 40 pixels, without letting the mask's edge look like one."""

    def box(x: Tensor) -> Tensor:
        return functional.avg_pool2d(functional.avg_pool2d(x, 8), 5, 1, 2)

    coverage = box(mask) + 1e-3
    detail = (rgb - upsample(box(rgb * mask) / coverage, 8)) * mask
    # Mean deviation, not variance: squares of small differences underflow in FP16.
    spread = upsample(box(detail.abs().mean(1, keepdim=True)) / coverage, 8)
    return torch.cat([detail / (spread + 0.015), mask], 1)


def _squash(vectors: Tensor, mask: Tensor) -> Tensor:
    vectors = vectors.float()
    return vectors * (mask * torch.rsqrt(1 + (vectors * vectors).sum(1, keepdim=True)))
