import numpy as np
import pytest

from kosim.errors import ModelError
from kosim.inference import encoder as module
from kosim.inference.encoder import CONTEXT_PX, SHIPPED_WEIGHTS, Encoder, EncoderSettings


def picture(side):
    image = np.random.default_rng(0).integers(0, 256, (1, side, side, 4), np.uint8)
    image[..., 3] = 255
    return image


def test_missing_or_broken_weights_are_an_error(tmp_path, monkeypatch):
    (tmp_path / "broken.onnx").write_bytes(SHIPPED_WEIGHTS.read_bytes()[:1000])
    with pytest.raises(ModelError, match="not a usable ONNX model"):
        Encoder(EncoderSettings(weights=str(tmp_path / "broken.onnx")))
    monkeypatch.setattr(module, "SHIPPED_WEIGHTS", tmp_path / "gone.onnx")
    with pytest.raises(ModelError, match=r"gone\.onnx"):
        Encoder()


def test_outputs_are_shorter_than_one_and_zero_where_there_is_no_ground():
    image = picture(64)
    image[:, :, 32:] = 0
    for cells, side in zip(Encoder().encode(image), (32, 8), strict=True):
        lengths = np.linalg.norm(cells[0], axis=-1)
        assert lengths.shape == (side, side)
        assert (lengths[:, side // 2 :] == 0).all()
        assert 0 < lengths[:, : side // 2].min() < lengths.max() < 1


def test_a_tile_with_its_context_gives_what_the_whole_image_gives():
    encoder, image = Encoder(), picture(2 * CONTEXT_PX + 80)
    tiles = encoder.encode(image[:, 32:-32, 32:-32])
    for whole, tile, stride in zip(encoder.encode(image), tiles, (2, 8), strict=True):
        outer, inner = (32 + CONTEXT_PX) // stride, CONTEXT_PX // stride
        assert whole[:, outer:-outer, outer:-outer] == pytest.approx(tile[:, inner:-inner, inner:-inner], abs=1e-4)


def test_all_shipped_weights_stay_under_25_mb():
    assert 0 < sum(path.stat().st_size for path in SHIPPED_WEIGHTS.parent.glob("*.onnx")) < 25e6


def test_the_shipped_graph_builds_as_a_tensorrt_engine():
    pytest.importorskip("tensorrt_rtx_libs", reason="TensorRT-RTX is not installed; it exists for x86-64 only")
    import tensorrt_rtx_bindings as trt

    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse_from_file(str(SHIPPED_WEIGHTS)), [parser.get_error(i) for i in range(parser.num_errors)]
    profile, config = builder.create_optimization_profile(), builder.create_builder_config()
    profile.set_shape("image", (1, 4, 8, 8), (1, 4, 256, 256), (1, 4, 1216, 1216))
    config.add_optimization_profile(profile)
    engine = builder.build_serialized_network(network, config)
    assert engine is not None
    assert engine.nbytes > 100_000
