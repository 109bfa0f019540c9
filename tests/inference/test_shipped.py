import pytest

from kosim.inference.satfix import EVIDENCE_CHANNELS, TOKENS, Checkpoint
from kosim.inference.weights import SHIPPED


def satfix_shapes(*sizes):
    """For the least, the usual and the most: crops, and cells each way."""
    return {
        "map": [(crops, 32, cells, cells) for crops, cells in sizes],
        "tokens": [(crops, TOKENS, 34) for crops, _ in sizes],
        "evidence": [(crops, EVIDENCE_CHANNELS, 2 * cells, 2 * cells) for crops, cells in sizes],
    }


SHAPES = {
    "encoder.onnx": {"image": [(1, 4, 8, 8), (1, 4, 256, 256), (1, 4, 1216, 1216)]},
    Checkpoint.FLIGHT.file: satfix_shapes((1, 8), (48, 8), (200, 8)),
    Checkpoint.PAPER.file: satfix_shapes((1, 64), (1, 64), (9, 64)),
}


def test_all_shipped_weights_stay_under_25_mb_and_name_no_source_file():
    files = {path.name: path.read_bytes() for path in SHIPPED.glob("*.onnx")}
    assert files.keys() == SHAPES.keys()
    assert sum(map(len, files.values())) < 25e6
    assert not any(b"network.py" in content for content in files.values())


@pytest.mark.parametrize("file", SHAPES)
def test_a_shipped_graph_builds_as_a_tensorrt_engine(file):
    pytest.importorskip("tensorrt_rtx_libs", reason="TensorRT-RTX is not installed; it exists for x86-64 only")
    import tensorrt_rtx_bindings as trt

    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse_from_file(str(SHIPPED / file)), [parser.get_error(i) for i in range(parser.num_errors)]
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    for name, shapes in SHAPES[file].items():
        profile.set_shape(name, *shapes)
    config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    assert engine is not None
    assert engine.nbytes > 100_000
