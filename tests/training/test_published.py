"""The published volume, labels and read-out, and the published design in `locate`."""

import numpy as np
import pytest
import torch

from holoflow.models import Design
from holoflow.models.networks import build, load_weights, pack_weights
from holoflow.models.networks.published import depths_um, network_inputs, read_out
from holoflow.optics import Sampling
from holoflow.pipeline import locate
from holoflow.rig import POSITION
from holoflow.simulation import score
from holoflow.training.learning import train
from holoflow.training.learning.published import VolumePatches
from holoflow.training.recipe import Recipe
from holoflow.training.samples import Conditions, shoot
from holoflow.training.scenes import Scene
from tests.support.samples import PUBLISHED

RIG, SHAPE = PUBLISHED.varied(z_min_um=15, z_max_um=45), (120, 200)


@pytest.fixture(scope="module")
def shot():
    return shoot(RIG, SHAPE, Conditions(4), seed=3)


def test_the_published_rig_has_planes_5_um_apart():
    np.testing.assert_allclose(depths_um(Sampling.of(PUBLISHED, SHAPE), np.arange(100)), 5.5 + 5 * np.arange(100))


def test_the_labels_mark_each_beads_focus_in_the_volume(shot):
    example = VolumePatches.of(
        Scene(RIG, shot.frame.pixels, shot.truth_um), Recipe.named("dsn"), np.random.default_rng(0)
    )
    volume, hologram = network_inputs(example.sampling, torch.from_numpy(example.flat))
    assert (volume.shape, hologram.shape) == ((100, 128, 256), (128, 256))
    assert float(volume[:, : SHAPE[0], : SHAPE[1]].std()) == pytest.approx(1)
    assert example.beads.shape[1] == pytest.approx(4 * np.pi * (0.5 / RIG.pixel_um) ** 2, rel=0.1)
    assert volume[*example.beads].mean() < -4  # in focus, a bead is dark

    labels = torch.zeros(volume.shape, dtype=torch.uint8)
    labels[*example.beads] = 200
    plane, row, column = read_out(labels).T
    found_um = np.column_stack([column * RIG.pixel_um, row * RIG.pixel_um, depths_um(example.sampling, plane)])
    assert score(found_um, shot.truth_um, (0.1, 0.1, 0.2)).jaccard == 1


def test_each_plane_has_its_own_threshold_and_specks_are_dropped():
    chances = torch.zeros((5, 30, 30), dtype=torch.uint8)
    chances[0], chances[0, 4:8, 10:14] = 100, 220
    chances[2, 20:24, 2:5] = 40
    chances[4, 10:13, 10:13] = 250
    np.testing.assert_allclose(read_out(chances), [[0, 5.5, 11.5], [2, 21.5, 3]])


@pytest.mark.filterwarnings("ignore::holoflow.pipeline.FrameWarning")
@pytest.mark.parametrize("fit", [False, True])
def test_a_rig_file_can_name_weights_of_the_published_design(tmp_path, shot, fit):
    """The weights are set so that the network marks what is dark."""
    network = build(Design(kind="published", experts=2, channels=2))
    for parameter in network.parameters():
        parameter.data.zero_()
    for encoder in network.encoders:
        encoder.levels[0][0].weight.data[0, 0, 1, 1, 1] = -1
        encoder.levels[0][2].weight.data[0, 0, 1, 1, 1] = 1
    network.convolutions[-1].weight.data[:, 0, 0, 1, 1, 1] = 1
    network.head.weight.data[:, 0, 0], network.head.bias.data[:] = 10, -65
    (tmp_path / "dark.safetensors").write_bytes(pack_weights(network, {}))
    (tmp_path / "rig.toml").write_text(f'{RIG.to_toml()}[network]\nweights = "dark.safetensors"\n')

    found = locate(shot.frame.pixels, tmp_path / "rig.toml", np.ones(SHAPE), fit)
    result = score(found[list(POSITION)].to_numpy(), shot.truth_um)
    assert result.hits == 4
    assert result.false == 0 or not fit
    assert fit or (found["confidence"] == 1).all()


def test_the_published_dsn_trains_from_its_experts(tmp_path, monkeypatch):
    for name, value in {
        "scenes.PUBLISHED_RIG": RIG,
        "scenes.PUBLISHED_SHAPE": (128, 128),
        "learning.run.CORES": 1,
    }.items():
        monkeypatch.setattr(f"holoflow.training.{name}", value)
    monkeypatch.setattr("holoflow.training.learning.published.VALIDATION_PATCHES", 1)
    small = {"channels": 2, "beads": [4], "batch": 1, "steps": 1, "rate": 0.01, "validation": 1}
    expert, dsn = tmp_path / "expert.safetensors", tmp_path / "dsn.safetensors"
    first = list(train(Recipe.named("expert").varied(**small), expert, device="cpu"))
    second = list(train(Recipe.named("dsn").varied(**small, experts=2), dsn, [expert] * 2, device="cpu"))
    assert first[0].best_score < first[1].best_score == pytest.approx(second[0].best_score)
    assert second[0].best_score < second[1].best_score
    assert load_weights(dsn).design.experts == 2
