"""SatFix: the map's cells attend to a view, and a decoder turns them into a heat map, offsets and a heading."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from kosim.inference.satfix import EVIDENCE_CHANNELS, FIRST_VECTOR, HYPOTHESES, PEAK_CELLS
from kosim.training.network import DESCRIPTOR_CHANNELS, Conv, Residual, upsample

_WIDTH, _FINE_WIDTH, _COARSE_WIDTH = 32, 16, 48
_NEVER = -1e4  # A logit that counts for nothing, and still fits FP16.
_EVIDENCE_GAIN, _PRIOR_LOGIT = 8.0, -12.0  # The heat map starts as the correlation, and learns a correction to it.
# Most cells under a broad peak hold chance matches, whose headings are random. This is the best on held-out tours.
_HEADING_GAIN = 4.0


class Decoded(NamedTuple):
    """Of N crops with C heat cells each, flattened row by row."""

    logits: Tensor
    """N x C."""
    centres: Tensor
    """C x (column, row), in cells from the corner."""
    offsets: Tensor
    """N x C x 2, within half a cell."""
    features: Tensor
    """N x C x channels."""
    evidence: Tensor
    context: Tensor
    """N x channels: the conditioning vector, then the pooled view."""


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 2 * _WIDTH), nn.ReLU(), nn.Linear(2 * _WIDTH, outputs))


class SatFixNetwork(nn.Module):
    """Takes `inference.satfix.Inputs`. Without `correlation`, it ignores their evidence."""

    def __init__(self, correlation: bool = True) -> None:
        super().__init__()
        self._evidence_weight = float(correlation)
        self.map_cells = nn.Linear(DESCRIPTOR_CHANNELS, _WIDTH)
        self.view_cells = nn.Linear(DESCRIPTOR_CHANNELS + 2, _WIDTH)
        self.queries, self.keys, self.values = (nn.Linear(_WIDTH, _WIDTH) for _ in range(3))
        self.norm = nn.LayerNorm(_WIDTH)
        self.conditioning = _mlp(2 * _WIDTH, _WIDTH)
        self.fine = Conv(EVIDENCE_CHANNELS, _FINE_WIDTH)
        self.merge, self.down = nn.Conv2d(_WIDTH, _WIDTH, 1), Conv(_FINE_WIDTH, _WIDTH, 2)
        self.coordinates = nn.ModuleList(nn.Conv2d(2, width, 1) for width in (_WIDTH, _FINE_WIDTH))
        self.middle = Residual(Conv(_WIDTH, _WIDTH))
        self.coarse = nn.Sequential(
            Conv(_WIDTH, _COARSE_WIDTH, 2),
            *(Residual(Conv(_COARSE_WIDTH, _COARSE_WIDTH)) for _ in range(3)),
            nn.Conv2d(_COARSE_WIDTH, _WIDTH, 1),
        )
        self.up = nn.Sequential(Residual(Conv(_WIDTH, _WIDTH)), nn.Conv2d(_WIDTH, _FINE_WIDTH, 1))
        self.last, self.heads = Conv(_FINE_WIDTH, _FINE_WIDTH), nn.Conv2d(_FINE_WIDTH, 3, 1)
        self.gain = nn.Parameter(torch.ones(()))
        self.bearing = _mlp(_FINE_WIDTH + 2 * _WIDTH, 2)
        with torch.no_grad():  # Attention starts as the descriptors' own likeness, and the heading as the evidence's.
            for layer, gain in ((self.map_cells, 2), (self.view_cells, 2), (self.queries, 4), (self.keys, 4)):
                nn.init.eye_(layer.weight).mul_(gain)
            for value in (*self.bearing[-1].parameters(), *self.merge.parameters()):
                value.zero_()

    def forward(self, map: Tensor, tokens: Tensor, evidence: Tensor) -> Decoded:
        cells, view = self.map_cells(map.flatten(2).mT), self.view_cells(tokens)
        used = (tokens[..., :-2].abs().sum(2, keepdim=True) > 0).to(view.dtype)
        likeness = self.queries(cells) * _WIDTH**-0.5 @ self.keys(view).mT + (1 - used.mT) * _NEVER
        fused = self.norm(cells + likeness.softmax(2) @ self.values(view))
        # Our backbone has no camera tokens, so each image's mean cell stands for its own.
        pooled_view = (view * used).sum(1) / used.sum(1).clamp(min=1)
        conditioning = self.conditioning(torch.cat([cells.mean(1), pooled_view], 1))
        grid = (fused + conditioning[:, None]).mT.unflatten(2, map.shape[2:])

        evidence = evidence * self._evidence_weight
        fine = self.fine(evidence.contiguous(memory_format=torch.channels_last))
        middle = self.middle(self.down(fine) + self.merge(grid) + self.coordinates[0](_coordinates(map)))
        middle = self.up(middle + upsample(self.coarse(middle), 2))
        features = self.last(fine + upsample(middle, 2) + self.coordinates[1](_coordinates(evidence)))
        heads = self.heads(features).float().flatten(2)
        return Decoded(
            logits=2 * heads[:, 0] + _EVIDENCE_GAIN * self.gain * evidence[:, 0].flatten(1) + _PRIOR_LOGIT,
            centres=(_coordinates(evidence)[0].flatten(1).T + 1) * (evidence.shape[3] / 2),
            offsets=0.5 * heads[:, 1:].mT.tanh(),
            features=features.flatten(2).mT,
            evidence=evidence.flatten(2).mT,
            context=torch.cat([conditioning, pooled_view], 1),
        )

    def headings(self, decoded: Decoded, logits: Tensor) -> Tensor:
        """Unit vectors (north, east), for N x K x C heat maps. The MLP corrects the heading of the evidence there."""
        pooled = logits.softmax(2) @ decoded.features.float()
        context = decoded.context.float()[:, None].expand(-1, logits.shape[1], -1)
        strong = (logits + _HEADING_GAIN * decoded.evidence[:, None, :, 0]).softmax(2)
        column, row = (strong @ decoded.evidence[..., FIRST_VECTOR : FIRST_VECTOR + 2]).unbind(2)
        sighted = functional.normalize(torch.stack([-row, column], 2), dim=2, eps=1e-3)
        return functional.normalize(sighted + 0.1 * self.bearing(torch.cat([pooled, context], 2)), dim=2, eps=1e-3)


class Proposer(nn.Module):
    """The graph that ships, which gives `inference.satfix.Outputs`. Each peak pools only the heat around it."""

    def __init__(self, network: SatFixNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, map: Tensor, tokens: Tensor, evidence: Tensor) -> tuple[Tensor, ...]:
        decoded = self.network(map, tokens, evidence)
        left, peaks, owned = decoded.logits, [], []
        for _ in range(HYPOTHESES):
            peaks.append(left.argmax(1))
            near = (decoded.centres - decoded.centres[peaks[-1]][:, None]).abs().amax(2) < PEAK_CELLS + 0.5
            owned.append(torch.where(near, left, _NEVER))
            left = torch.where(near, _NEVER, left)
        logits, index = torch.stack(owned, 1), torch.stack(peaks, 1)[..., None].expand(-1, -1, 2)
        return (
            decoded.logits.unflatten(1, evidence.shape[2:]),
            (decoded.centres + decoded.offsets).gather(1, index),
            self.network.headings(decoded, logits),
            logits.amax(2) - logits.softmax(2).amax(2).log(),
        )


def _coordinates(planes: Tensor) -> Tensor:
    """1 x 2 x H x W: each cell's column and row, from -1 to 1."""
    ones = torch.ones_like(planes[:1, :1], dtype=torch.float32)
    return torch.cat([(2 * ones.cumsum(axis) - 1) / planes.shape[axis] - 1 for axis in (3, 2)], 1)
