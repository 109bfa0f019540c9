"""The encoder's objective: each part of a query must pick out its own place on the map."""

import torch
from torch import Tensor
from torch.nn import functional

from kosim.inference.encoder import DESCRIPTOR_STRIDE, FEATURE_STRIDE, PART_CELLS, PART_GAIN

_DESCRIPTOR_PART_CELLS = 4
_DESCRIPTOR_GAIN = 40.0  # Not learned: it would grow until descriptors differed by less than int8 can hold.
_FEATURE_PARTS = 24  # Drawn from each query's 36: correlating them all would cost half as much as the network.


def matching_losses(query: tuple[Tensor, Tensor], map_: tuple[Tensor, Tensor], map_from_query: Tensor) -> Tensor:
    """Cross-entropy over correlation scores, in nats, for the dense features and for the descriptors."""
    return torch.stack([_features(query[0], map_[0], map_from_query), _descriptors(query[1], map_[1], map_from_query)])


def _features(query: Tensor, map_: Tensor, map_from_query: Tensor) -> Tensor:
    """A part competes with every other place in its own map window, as it does in alignment."""
    parts, offsets = _parts(query, PART_CELLS)
    chosen = torch.randperm(len(offsets))[:_FEATURE_PARTS]
    parts, offsets = parts[:, chosen], offsets[chosen]
    places = offsets @ map_from_query[:, :, :2].mT + map_from_query[:, None, :, 2] / FEATURE_STRIDE
    scores = torch.cat([functional.conv2d(one[None], own) for one, own in zip(map_, parts, strict=True)])
    logits = scores * (PART_GAIN / PART_CELLS**2)
    return _cross_entropy(logits, logits.flatten(2).logsumexp(2), places, parts)


def _descriptors(query: Tensor, map_: Tensor, map_from_query: Tensor) -> Tensor:
    """A part competes with the whole batch. Rivals kept from earlier batches go stale, and measure worse."""
    parts, offsets = _parts(query, _DESCRIPTOR_PART_CELLS)
    # Retrieval slides the query as one rigid piece, so a part has to match where that puts it.
    places = offsets + map_from_query[:, None, :, 2] / DESCRIPTOR_STRIDE
    gallery = functional.unfold(map_, _DESCRIPTOR_PART_CELLS)
    logits = torch.einsum("npd,mdg->npmg", parts.flatten(2), gallery) * (_DESCRIPTOR_GAIN / _DESCRIPTOR_PART_CELLS**2)
    side = map_.shape[-1] - _DESCRIPTOR_PART_CELLS + 1
    own = logits.diagonal(dim1=0, dim2=2).permute(2, 0, 1).unflatten(2, (side, side))
    return _cross_entropy(own, logits.flatten(2).logsumexp(2), places, parts)


def _parts(cells: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """N x P x C x side x side blocks, and each one's (column, row) offset from the middle, in cells."""
    count = cells.shape[-1] // side
    parts = cells.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 1, 4, 5).flatten(1, 2)
    steps = (torch.arange(count, device=cells.device) - (count - 1) / 2) * side
    return parts, torch.cartesian_prod(steps, steps).flip(1)


def _cross_entropy(logits: Tensor, log_total: Tensor, places: Tensor, parts: Tensor) -> Tensor:
    """With the target shared between the four cells around each true place, which keeps peaks smooth below a cell."""
    grid = places / ((logits.shape[-1] - 1) / 2)
    true = functional.grid_sample(logits.flatten(0, 1)[:, None], grid.reshape(-1, 1, 1, 2), align_corners=True)
    usable = (grid.abs() < 1).all(2) & ((parts != 0).any(2).float().mean((2, 3)) > 0.4)
    return ((log_total - true.view_as(log_total)) * usable).sum() / usable.sum().clamp(min=1)
