"""From a trained network to the ONNX file that ships."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from kosim.inference.satfix import EVIDENCE_CHANNELS, TOKENS, Checkpoint, Outputs
from kosim.training.network import DESCRIPTOR_CHANNELS, EncoderNetwork
from kosim.training.satfix_network import Proposer, SatFixNetwork


class _ChannelsLast(nn.Module):
    """The localizer reads whole cells, so it wants each cell's channels side by side."""

    def __init__(self, network: EncoderNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.permute(0, 2, 3, 1) for output in self.network(image))


def export_encoder(network: EncoderNetwork, path: Path) -> None:
    """Write a graph that takes any batch, and any sides that are multiples of 8."""
    shape = {0: Dim("batch"), 2: 8 * Dim("rows"), 3: 8 * Dim("columns")}
    inputs = {"image": (torch.rand(2, 4, 64, 96), shape)}
    onnx.save(_graph(_ChannelsLast(network), inputs, ("features", "descriptors")), path)


def export_satfix(network: SatFixNetwork, checkpoint: Checkpoint, path: Path) -> None:
    """Write a graph that takes any batch, and a map's grid of any even side."""
    batch, half = Dim("batch"), Dim("half", min=2)
    inputs = {
        "map": (torch.rand(2, DESCRIPTOR_CHANNELS, 12, 12), {0: batch, 2: 2 * half, 3: 2 * half}),
        "tokens": (torch.rand(2, TOKENS, DESCRIPTOR_CHANNELS + 2), {0: batch}),
        "evidence": (torch.rand(2, EVIDENCE_CHANNELS, 24, 24), {0: batch, 2: 4 * half, 3: 4 * half}),
    }
    model = _graph(Proposer(network), inputs, Outputs._fields)
    onnx.helper.set_model_props(model, {"checkpoint": checkpoint.value})
    onnx.save(model, path)


def _graph(module: nn.Module, inputs: Mapping[str, tuple[Tensor, dict]], outputs: Sequence[str]) -> onnx.ModelProto:
    """Each input is an example and its free dimensions."""
    examples, shapes = zip(*inputs.values(), strict=True)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", "# The axis name")  # It objects to inputs that share a dimension.
        program = torch.onnx.export(
            copy.deepcopy(module).cpu().eval(),
            examples,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=shapes,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish the trainer's paths.
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del item.metadata_props[:]
    return model
