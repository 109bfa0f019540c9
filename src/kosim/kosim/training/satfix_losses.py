"""SatFix's objective: the paper's seven terms, and one that makes different crops' heat comparable."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

WEIGHTS = {"joint": 1, "heat": 1, "offset": 1, "soft": 1, "heading": 0.25, "relative": 0.25, "chamfer": 0.1, "place": 3}
"""The paper's, but for the last, which is ours: most crops of a search are of the wrong place."""

_JOINT_SCALE_CELLS2 = 4.5
_TARGET_SIGMA_CELLS = 0.6  # The paper gives none. This is the least whose samples still show where in a cell it lies.


def satfix_losses(
    logits: Tensor, centres: Tensor, offsets: Tensor, headings: Tensor, truth: Tensor, clips: Sequence[int]
) -> dict[str, Tensor]:
    """Each term's mean, over the views whose true position is in their crop.

    `truth` is N x (column, row, north, east): a position in cells from the corner, and a unit heading. `clips` are the
    lengths of the runs of views that follow each other.
    """
    side = centres.max() + 0.5
    inside = ((truth[:, :2] >= 0) & (truth[:, :2] < side)).all(1)
    place = functional.binary_cross_entropy_with_logits(logits.logsumexp(1), inside.float())
    log_heat, offsets, true = logits[inside].log_softmax(1), offsets[inside], truth[inside, :2]
    hypotheses = centres + offsets
    target = (-(centres - true[:, None]).square().sum(2) / (2 * _TARGET_SIGMA_CELLS**2)).softmax(1)
    cell = (true.floor() @ torch.stack([torch.ones_like(side), side])).round().long()
    expected = (log_heat.exp()[..., None] * hypotheses).sum(1) / side
    terms = {
        "joint": -(log_heat - (hypotheses - true[:, None]).square().sum(2) / _JOINT_SCALE_CELLS2).logsumexp(1),
        "heat": -(target * log_heat).sum(1),
        "offset": functional.smooth_l1_loss(offsets[range(len(cell)), cell], true - centres[cell], reduction="none"),
        "soft": functional.smooth_l1_loss(expected, true / side, reduction="none"),
        "heading": 1 - (headings[inside] * truth[inside, 2:]).sum(1),
    }
    kept = [int(run.sum()) for run in inside.split(list(clips))]
    tracks = [pair for pair in zip(expected.split(kept), (true / side).split(kept), strict=True) if len(pair[0]) > 1]
    for name, term in (("relative", _relative), ("chamfer", _chamfer)):
        terms[name] = torch.stack([term(*pair) for pair in tracks]) if tracks else logits.new_zeros(0)
    return {name: term.sum() / max(term.numel(), 1) for name, term in terms.items()} | {"place": place}


def total(terms: dict[str, Tensor]) -> Tensor:
    return torch.stack([WEIGHTS[name] * term for name, term in terms.items()]).sum()


def _relative(predicted: Tensor, true: Tensor) -> Tensor:
    return functional.smooth_l1_loss(predicted.diff(dim=0), true.diff(dim=0))


def _chamfer(predicted: Tensor, true: Tensor) -> Tensor:
    distances = torch.cdist(predicted, true)
    return (distances.amin(0).mean() + distances.amin(1).mean()) / 2
