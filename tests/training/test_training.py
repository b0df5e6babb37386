"""The network's mechanism, its weights and its training."""

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from holoflow.models import BLOCK, DSN, SHIPPED, load_weights
from holoflow.models.shapes import CONTEXT
from holoflow.rig import HoloflowError
from holoflow.training import random_scene, train


def inputs():
    torch.manual_seed(0)
    return torch.randn(5, 2, *BLOCK), torch.randn(5, CONTEXT), torch.randn(24, 32)


def test_a_one_hot_gate_gives_exactly_that_expert():
    network, expert = load_weights(), DSN(experts=1)
    state = network.state_dict()
    own = {name: state[name][1:2] for name in expert.state_dict() if not name.startswith(("gate", "encoders"))}
    expert.load_state_dict(own, strict=False)
    expert.encoders[0].load_state_dict(network.encoders[1].state_dict())
    with torch.no_grad():
        network.gate.dense.bias[1] += 1000
        torch.testing.assert_close(network(*inputs()), expert(*inputs()), atol=1e-4, rtol=1e-4)


def test_gradients_reach_the_gate_and_every_expert():
    network = load_weights()
    network(*inputs()).square().sum().backward()
    assert all(parameter.grad.any() for parameter in network.parameters())


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size < 5e6


def test_other_files_are_refused_as_weights(tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    (tmp_path / "text.safetensors").write_text("not weights")
    for name in ("other", "text", "missing"):
        with pytest.raises(HoloflowError, match=name):
            load_weights(tmp_path / f"{name}.safetensors")


def test_training_learns_what_holds_on_new_scenes(tmp_path, monkeypatch):
    monkeypatch.setattr("holoflow.training.old_loop.POOL_SCENES", 24)
    monkeypatch.setattr("holoflow.training.old_loop.STEPS_PER_SCENE", 50)
    path = tmp_path / "weights.safetensors"
    assert len(list(train(path, steps=300, device="cpu"))) == 300

    network, rng = load_weights(path), np.random.default_rng(99)
    wrong = real = 0
    for scene in (random_scene(rng) for _ in range(6)):
        answers = network(*map(torch.from_numpy, (scene.blocks, scene.context, scene.hologram)))
        wrong += ((answers[:, 0] > 0).numpy() != scene.real).sum()
        real += scene.real.sum()
    assert wrong < 0.75 * real  # answering no to everything would get `real` wrong
