import json
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
from rasters import write_raster

from kosim.errors import InputError
from kosim.inference.encoder import Encoder, EncoderSettings
from kosim.progress import silent
from kosim.training.pairs import MAP_PX, QUERY_PX, PairSampler
from kosim.training.places import read_places
from kosim.training.settings import TrainingSettings

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from kosim.training import trainer  # noqa: E402


@pytest.fixture(scope="module")
def imagery(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("imagery"), np.random.default_rng(0)
    for name, side in (("wide", 640), ("tile_a", 150), ("tile_b", 150)):
        (root / name).mkdir()
        ground = cv2.resize(
            rng.uniform(30, 220, (side // 6, side // 6, 3)), (side, side), interpolation=cv2.INTER_CUBIC
        )
        for year in (2010, 2020):
            image = (ground + rng.normal(0, 3, ground.shape)).clip(0, 255).astype(np.uint8)
            write_raster(root / name / f"{year}.tif", image, "EPSG:32631", 45, 3, 1.0)
    return root


@pytest.fixture(scope="module")
def places(imagery):
    return read_places([imagery], ["*_b"], ["wide"], silent)


def test_held_out_ground_is_kept_from_training(imagery, places):
    training, held_out = places
    assert [place.kind for place in training] == [place.kind for place in held_out] == ["dated", "collage"]
    assert training[0].area_px / held_out[0].area_px == pytest.approx(3, rel=0.1)
    assert not np.array_equal(training[1].dates[0][0], held_out[1].dates[0][0])
    with pytest.raises(InputError, match="nothing would be held out"):
        read_places([imagery], ["misspelt"], [], silent)


def test_a_pairs_transform_lays_its_query_on_its_map(places):
    batch = PairSampler(places[0], augment=False).batch(np.random.default_rng(0), 8)
    for query, map_, matrix in zip(*batch, strict=True):
        matrix[:, 2] += (MAP_PX - 1) / 2 - matrix[:, :2].sum(axis=1) * (QUERY_PX - 1) / 2
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        laid = cv2.warpAffine(map_.transpose(1, 2, 0).copy(), matrix, (QUERY_PX, QUERY_PX), flags=flags)
        both = (laid[..., 3] > 0.999) & (query[3] > 0)
        assert np.corrcoef(laid[..., 0][both], query[0][both])[0, 1] > 0.9


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, places, monkeypatch):
    monkeypatch.setattr(trainer, "export_encoder", lambda *_: None)
    settings = TrainingSettings(steps=4, batch=2, checkpoint_steps=2)

    def interrupt(task, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer.Trainer(settings, tmp_path / "cut").train(places[0], [], interrupt)
    with pytest.raises(InputError, match="batch was 2"):
        trainer.Trainer(settings.model_copy(update={"batch": 3}), tmp_path / "cut")
    runs = [trainer.Trainer(settings, tmp_path / name) for name in ("cut", "whole")]
    assert [run.step for run in runs] == [2, 0]
    for run in runs:
        run.train(places[0], [], silent)
    torch.testing.assert_close(*(run.objective.state_dict() for run in runs))


def test_the_command_learns_under_torchrun_and_exports_what_it_learned(tmp_path, imagery, places):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launch.append(f"--master-port={probe.getsockname()[1]}")
    options = [
        "--steps=30",
        "--batch=2",
        "--towns=0",
        "--hold-out=*_b",
        "--hold-out-strip=wide",
        f"--output={tmp_path}",
    ]
    subprocess.run([*launch, "-m", "kosim", "train", "encoder", imagery, *options], check=True, timeout=600)

    settings = TrainingSettings(steps=30, batch=2, towns=0, hold_out=("*_b",), hold_out_strip=("wide",))
    untrained = trainer.Trainer(settings, tmp_path / "fresh").validate(places[1])["held_out_dated"]
    assert json.loads((tmp_path / "log.jsonl").read_text())["held_out_dated"][0] < untrained[0] - 1

    image = np.random.default_rng(0).integers(0, 256, (3, 40, 72, 4), np.uint8)
    network = trainer.Trainer(settings, tmp_path).objective.network.eval()
    expected = network.cpu()(torch.from_numpy(image).permute(0, 3, 1, 2) / 255)
    exported = Encoder(EncoderSettings(weights=str(tmp_path / "encoder.onnx"))).encode(image)
    for ours, theirs in zip(exported, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.detach().permute(0, 2, 3, 1), atol=1e-4)
    assert b"network.py" not in (tmp_path / "encoder.onnx").read_bytes()
