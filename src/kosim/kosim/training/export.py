"""From a trained network to the ONNX file that ships."""

import copy
import logging
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from kosim.training.network import EncoderNetwork


class _ChannelsLast(nn.Module):
    """The localizer reads whole cells, so it wants each cell's channels side by side."""

    def __init__(self, network: EncoderNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.permute(0, 2, 3, 1) for output in self.network(image))


def export_encoder(network: EncoderNetwork, path: Path) -> None:
    """Write a graph that takes any batch, and any sides that are multiples of 8."""
    shape = {0: torch.export.Dim("batch"), 2: 8 * torch.export.Dim("rows"), 3: 8 * torch.export.Dim("columns")}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        program = torch.onnx.export(
            _ChannelsLast(copy.deepcopy(network)).cpu().eval(),
            (torch.rand(2, 4, 64, 96),),
            input_names=["image"],
            output_names=["features", "descriptors"],
            dynamic_shapes=(shape,),
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    # The exporter notes each node's source file, which would publish the trainer's paths.
    for item in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output, *model.graph.value_info):
        del item.metadata_props[:]
    onnx.save(model, path)
