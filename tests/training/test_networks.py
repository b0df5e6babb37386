"""The mechanism of both designs, and their weights on disk."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from holoflow.models import BLOCK, SHIPPED, Design, read_card
from holoflow.models.networks import build, load_weights, pack_weights
from holoflow.models.shapes import CONTEXT
from holoflow.rig import HoloflowError

DESIGNS = [Design(kind="small", channels=8), Design(kind="published", channels=4)]


def inputs(design):
    torch.manual_seed(0)
    if design.kind == "small":
        return torch.randn(5, 2, *BLOCK), torch.randn(5, CONTEXT), torch.randn(24, 32)
    return torch.randn(25, 16, 16), torch.randn(128, 128)


def experts_and_synthesis(design):
    experts = [build(design.model_copy(update={"experts": 1})) for _ in range(design.experts)]
    for expert in experts:
        for parameter in expert.parameters():
            parameter.data += 0.02 + 0.05 * torch.randn_like(parameter)
    network = build(design)
    network.adopt(experts)
    return experts, network


def size(**design):
    with torch.device("meta"):
        return sum(parameter.numel() for parameter in build(Design(**design)).parameters())


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.kind)
@pytest.mark.parametrize("chosen", [0, 2])
def test_a_one_hot_gate_gives_exactly_that_expert(design, chosen):
    experts, network = experts_and_synthesis(design)
    with torch.no_grad():
        network.gate.dense.bias[chosen] += 1000
        assert torch.equal(network(*inputs(design)), experts[chosen](*inputs(design)))
        assert not torch.allclose(network(*inputs(design)), experts[1](*inputs(design)))


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.kind)
@pytest.mark.parametrize("experts", [2, 5])
def test_gradients_reach_the_gate_and_every_expert(design, experts):
    torch.manual_seed(1)
    network = experts_and_synthesis(design.model_copy(update={"experts": experts}))[1]
    network(*inputs(design)).square().sum().backward()
    for name, parameter in network.named_parameters():
        shares = [parameter.grad] if name.startswith(("gate", "encoders")) else parameter.grad
        assert all(share.any() for share in shares), name


def test_the_published_expert_has_the_published_size_and_bottleneck():
    assert size(kind="published", experts=1, channels=16) == 3_642_753
    with torch.device("meta"):
        expert = build(Design(kind="published", experts=1, channels=16))
        assert expert.encoders[0](torch.empty(1, 1, 100, 128, 128))[-1].shape == (1, 256, 7, 8, 8)
        assert expert(torch.empty(100, 128, 128), torch.empty(128, 128)).shape == (100, 128, 128)


@pytest.mark.parametrize(("kind", "channels", "wide"), [("published", 16, 28), ("small", 64, 144)])
def test_the_wide_generalist_is_as_large_as_the_dsn(kind, channels, wide):
    assert size(kind=kind, experts=1, channels=wide) == pytest.approx(size(kind=kind, channels=channels), rel=0.02)


@pytest.mark.parametrize("design", DESIGNS, ids=lambda design: design.kind)
def test_weights_keep_their_design_and_card(tmp_path, design):
    network, path = experts_and_synthesis(design)[1], tmp_path / "weights.safetensors"
    path.write_bytes(pack_weights(network, {"made": "today"}))
    assert torch.equal(load_weights(path)(*inputs(design)), network(*inputs(design)))
    assert read_card(path)["made"] == "today"


def test_weights_of_the_first_format_open(tmp_path):
    layers = {"gate.features.0": (8, 1, 3, 3), "gate.features.3": (16, 8, 3, 3), "gate.dense": (3, 16)}
    for name, shape in {"fine.0": (64, 256), "surround": (32, 1274), "down": (32, 64)}.items():
        layers |= {f"encoders.{expert}.{name}": shape for expert in range(3)}
    blended = {"up": (3, 128, 32), "skip": (3, 128, 70), "hidden": (3, 64, 128), "head": (3, 4, 64)}
    tensors = {f"{name}.weight": torch.randn(shape) for name, shape in (layers | blended).items()}
    tensors |= {
        f"{name}.bias": torch.randn(shape[: 1 + (name in blended)]) for name, shape in (layers | blended).items()
    }
    save_file(tensors, tmp_path / "old.safetensors", {"format": "holoflow-dsn-1"})
    network = load_weights(tmp_path / "old.safetensors")
    for name, tensor in network.state_dict().items():
        assert torch.equal(tensor[..., : tensors[name].shape[-1]], tensors[name])
    blocks, context, hologram = inputs(network.design)
    marked = torch.cat([context[:, :-1], context[:, -1:] + 2], dim=1)
    assert torch.equal(network(blocks, context, hologram), network(blocks, marked, hologram))


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size < 5e6


def test_other_files_are_refused_as_weights(tmp_path):
    tensors, card = load_file(SHIPPED), read_card(SHIPPED)
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    save_file(tensors | {"head.bias": tensors["head.bias"] / 0}, tmp_path / "infinite.safetensors", card)
    save_file(tensors, tmp_path / "huge.safetensors", card | {"design": '{"kind": "published", "channels": 512}'})
    save_file(tensors, tmp_path / "newer.safetensors", card | {"design": '{"kind": "transformer"}'})
    (tmp_path / "text.safetensors").write_text("not weights")
    for name in ("other", "infinite", "huge", "newer", "text", "missing"):
        with pytest.raises(HoloflowError, match=name):
            load_weights(tmp_path / f"{name}.safetensors")
