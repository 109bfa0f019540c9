"""The encoder's training loop, which spreads across processes under `torchrun`."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from kosim.arrays import Array
from kosim.progress import Progress
from kosim.training.export import export_encoder
from kosim.training.losses import matching_losses
from kosim.training.mining import PAIRS_PER_SHEET, look_alikes
from kosim.training.network import EncoderNetwork
from kosim.training.pairs import Batch, PairSampler, Site
from kosim.training.places import Place
from kosim.training.run import Run
from kosim.training.settings import TrainingSettings

_VALIDATION_BATCHES = 16


class Objective(nn.Module):
    """The network with its loss: both images of a pair go through in one call, which distributed training needs."""

    def __init__(self, bfloat16: bool) -> None:
        super().__init__()
        self.network, self._bfloat16 = EncoderNetwork(), bfloat16

    def forward(self, batch: Batch) -> Tensor:
        query, map_ = self._encode(batch.queries), self._encode(batch.maps)
        return matching_losses(query, map_, torch.from_numpy(batch.map_from_query).to(query[0].device))

    @torch.no_grad()
    def describe(self, planes: Array) -> Array:
        return self._encode(planes[None])[1][0].permute(1, 2, 0).float().cpu().numpy()

    def _encode(self, planes: Array) -> tuple[Tensor, Tensor]:
        device, dtype = self.network.context.weight.device, torch.bfloat16 if self._bfloat16 else torch.float32
        with torch.autocast(device.type, torch.bfloat16, self._bfloat16):
            features, descriptors = self.network(torch.from_numpy(planes).float().to(device))
        return features.to(dtype), descriptors.to(dtype)


class Trainer:
    """Holds one run, which lives in `folder` and carries on from the checkpoint there."""

    def __init__(self, settings: TrainingSettings, folder: Path) -> None:
        self.settings, self._rank = settings, int(os.environ.get("RANK", 0))
        torch.manual_seed(settings.seed)
        self.objective = Objective(settings.bfloat16)
        self.run = Run(self.objective, settings, folder, "encoder.onnx")

    def train(self, places: Sequence[Place], held_out: Sequence[Place], progress: Progress) -> None:
        """Run to the last step, and write the weights."""
        sampler, model, losses = PairSampler(places), self.objective, []
        if "RANK" in os.environ:
            if self.run.device.type == "cuda":
                torch.cuda.set_device(self.run.device)
            distributed.init_process_group("nccl" if self.run.device.type == "cuda" else "gloo")
            model = nn.parallel.DistributedDataParallel(self.objective, broadcast_buffers=False)  # type: ignore[assignment]
        mined: list[tuple[Site, Site]] = []
        while not self.run.finished:
            if self.run.at_checkpoint:
                mined = self._mine(sampler)
            losses.append(self._advance(model, sampler, mined))
            if self._rank == 0:
                if self.run.at_checkpoint:
                    self.run.save()
                    self.run.log({"training": np.mean(losses, axis=0).round(4).tolist(), **self.validate(held_out)})
                    losses.clear()
                progress("Training", self.run.step, self.settings.steps)
        if distributed.is_initialized():
            distributed.destroy_process_group()
        if self._rank == 0:
            export_encoder(self.objective.network, self.run.weights)

    def validate(self, held_out: Sequence[Place]) -> dict[str, list[float]]:
        """Feature and descriptor losses for each kind of held-out place, on the same samples every time."""
        self.objective.eval()
        results = {}
        for kind in sorted({place.kind for place in held_out}):
            sampler = PairSampler([place for place in held_out if place.kind == kind], augment=kind == "single")
            rng = np.random.default_rng(0)
            torch.manual_seed(0)
            with torch.no_grad():
                losses = [self.objective(sampler.batch(rng, 2)).tolist() for _ in range(_VALIDATION_BATCHES)]
            results[f"held_out_{kind}"] = np.mean(losses, axis=0).round(4).tolist()
        self.objective.train()
        return results

    def _mine(self, sampler: PairSampler) -> list[tuple[Site, Site]]:
        """Enough pairs of look-alikes to last until the next checkpoint."""
        rng = np.random.default_rng([self.settings.seed, self.run.step, self._rank, 1])
        steps = min(self.settings.checkpoint_steps, self.settings.steps - self.run.step)
        sheets = math.ceil(steps * (self.settings.batch // 2) * self.settings.mined_share / PAIRS_PER_SHEET)
        self.objective.eval()
        pairs = [pair for _ in range(sheets) for pair in look_alikes(sampler, self.objective.describe, rng)]
        return [pairs[index] for index in rng.permutation(len(pairs))]

    def _advance(self, model: nn.Module, sampler: PairSampler, mined: list[tuple[Site, Site]]) -> list[float]:
        rng = np.random.default_rng([self.settings.seed, self.run.step, self._rank])
        torch.manual_seed(int(rng.integers(2**31)))
        self.objective.network.train(self.run.learns_statistics)
        count = min(rng.binomial(self.settings.batch // 2, self.settings.mined_share), len(mined))
        losses = model(sampler.batch(rng, self.settings.batch, [site for _ in range(count) for site in mined.pop()]))
        (losses[0] + self.settings.descriptor_weight * losses[1]).backward()
        if distributed.is_initialized() and self.objective.network.training:
            # Every process must freeze, and resume from, the statistics that will ship.
            for statistic in filter(torch.is_floating_point, model.buffers()):
                distributed.all_reduce(statistic.div_(distributed.get_world_size()))
        self.run.advance()
        return losses.tolist()
