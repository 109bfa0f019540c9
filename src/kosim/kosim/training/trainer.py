"""The training loop: resumable, on a GPU where there is one, and across processes under `torchrun`."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, distributed, nn

from kosim.arrays import Array
from kosim.errors import InputError
from kosim.progress import Progress
from kosim.training.export import export_encoder
from kosim.training.losses import matching_losses
from kosim.training.mining import PAIRS_PER_SHEET, look_alikes
from kosim.training.network import EncoderNetwork
from kosim.training.optimiser import Muon
from kosim.training.pairs import Batch, PairSampler, Site
from kosim.training.places import Place
from kosim.training.settings import TrainingSettings

CHECKPOINT, WEIGHTS, LOG = "checkpoint.safetensors", "encoder.onnx", "log.jsonl"
_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.6  # The rate is level at first, then falls to zero over this last share of the steps.
_FROZEN_NORM_SHARE = 0.8  # A batch holds few places, so the later steps use the running statistics that will ship.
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
        self.settings, self.folder, self.step = settings, folder, 0
        self._rank = int(os.environ.get("RANK", 0))
        self._device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(settings.seed)
        self.objective = Objective(settings.bfloat16).to(self._device)
        kernels = [value for name, value in self.objective.named_parameters() if name.endswith("kernel.weight")]
        others = [value for name, value in self.objective.named_parameters() if not name.endswith("kernel.weight")]
        self._optimisers = [
            Muon(kernels, settings.learning_rate, weight_decay=0.03),
            torch.optim.AdamW(others, settings.learning_rate, weight_decay=0.0),
        ]
        if (folder / CHECKPOINT).exists():
            self._resume()
        elif (folder / WEIGHTS).exists():
            raise InputError(f"{folder / WEIGHTS} exists and would be overwritten; choose another output")

    def train(self, places: Sequence[Place], held_out: Sequence[Place], progress: Progress) -> None:
        """Run to the last step, and write the weights."""
        self.folder.mkdir(parents=True, exist_ok=True)
        sampler, model, losses = PairSampler(places), self.objective, []
        if "RANK" in os.environ:
            if self._device.type == "cuda":
                torch.cuda.set_device(self._device)
            distributed.init_process_group("nccl" if self._device.type == "cuda" else "gloo")
            model = nn.parallel.DistributedDataParallel(self.objective, broadcast_buffers=False)  # type: ignore[assignment]
        mined: list[tuple[Site, Site]] = []
        while self.step < self.settings.steps:
            if self.step % self.settings.checkpoint_steps == 0:
                mined = self._mine(sampler)
            losses.append(self._advance(model, sampler, mined))
            if self._rank == 0:
                if self.step % self.settings.checkpoint_steps == 0 or self.step == self.settings.steps:
                    self._save()
                    self._log({"training": np.mean(losses, axis=0).round(4).tolist(), **self.validate(held_out)})
                    losses.clear()
                progress("Training", self.step, self.settings.steps)
        if distributed.is_initialized():
            distributed.destroy_process_group()
        if self._rank == 0:
            export_encoder(self.objective.network, self.folder / WEIGHTS)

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
        rng = np.random.default_rng([self.settings.seed, self.step, self._rank, 1])
        steps = min(self.settings.checkpoint_steps, self.settings.steps - self.step)
        sheets = math.ceil(steps * (self.settings.batch // 2) * self.settings.mined_share / PAIRS_PER_SHEET)
        self.objective.eval()
        pairs = [pair for _ in range(sheets) for pair in look_alikes(sampler, self.objective.describe, rng)]
        return [pairs[index] for index in rng.permutation(len(pairs))]

    def _advance(self, model: nn.Module, sampler: PairSampler, mined: list[tuple[Site, Site]]) -> list[float]:
        rng = np.random.default_rng([self.settings.seed, self.step, self._rank])
        torch.manual_seed(int(rng.integers(2**31)))
        left = 1 - self.step / self.settings.steps
        self.objective.network.train(left > _FROZEN_NORM_SHARE)
        count = min(rng.binomial(self.settings.batch // 2, self.settings.mined_share), len(mined))
        losses = model(sampler.batch(rng, self.settings.batch, [site for _ in range(count) for site in mined.pop()]))
        (losses[0] + self.settings.descriptor_weight * losses[1]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 5.0)
        if distributed.is_initialized() and self.objective.network.training:
            # Every process must freeze, and resume from, the statistics that will ship.
            for statistic in filter(torch.is_floating_point, model.buffers()):
                distributed.all_reduce(statistic.div_(distributed.get_world_size()))
        self.step += 1
        for optimiser in self._optimisers:
            share = min(self.step / _WARM_UP_STEPS, 1.0, left / _DECAY_SHARE)
            optimiser.param_groups[0]["lr"] = self.settings.learning_rate * share
            optimiser.step()
            optimiser.zero_grad()
        return losses.tolist()

    def _log(self, record: dict[str, list[float]]) -> None:
        with (self.folder / LOG).open("a", encoding="utf-8") as log:
            log.write(json.dumps({"step": self.step, **record}) + "\n")

    def _save(self) -> None:
        tensors = {f"model/{name}": value for name, value in self.objective.state_dict().items()}
        for number, optimiser in enumerate(self._optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
        partial = self.folder / f"{CHECKPOINT}.partial"
        notes = {"step": str(self.step), "settings": self.settings.model_dump_json()}
        save_file({name: value.contiguous() for name, value in tensors.items()}, partial, notes)
        partial.replace(self.folder / CHECKPOINT)

    def _resume(self) -> None:
        path = self.folder / CHECKPOINT
        try:
            with safe_open(path, "pt") as file:
                notes, tensors = file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise InputError(f"{path} is damaged ({error}); delete it to start again") from error
        before, now = json.loads(notes["settings"]), self.settings.model_dump(mode="json")
        if changed := [f"{key} was {before.get(key)}" for key in now if now[key] != before.get(key)]:
            raise InputError(f"{path} is from a run with other settings ({', '.join(changed)}); choose another output")
        self.step = int(notes["step"])
        model, states = {}, [optimiser.state_dict() for optimiser in self._optimisers]
        for key, value in tensors.items():
            owner, *names = key.split("/")
            if owner == "model":
                model[names[0]] = value
            else:
                states[int(owner)]["state"].setdefault(int(names[0]), {})[names[1]] = value
        self.objective.load_state_dict(model)
        for optimiser, state in zip(self._optimisers, states, strict=True):
            optimiser.load_state_dict(state)
