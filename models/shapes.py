"""The shapes of the small network's inputs and parameters."""

import math

from .design import Design

BLOCK = (13, 7, 7)  # voxels in z, y and x around a maximum: a focus with its first side lobes
CORE = (5, 5, 5)  # the middle of a block
CONTEXT = 7  # numbers that say where the maximum is and what to expect there
ANSWERS = 4  # the logit that it is a particle, and the particle's offset along z, y and x
BATCH = 2048  # the most blocks that the network reads at once
GATE_SIDE = 128  # the gate reads at most this many samples across the middle of the hologram
GATE_CHANNELS = (8, 16)
SURROUND_GAIN = 0.3  # a block has five times the core's inputs, and would otherwise outweigh it

CORE_SLICES = tuple(slice((wide - side) // 2, (wide + side) // 2) for wide, side in zip(BLOCK, CORE, strict=True))
LARGEST = {"blocks": (BATCH, 2, *BLOCK), "context": (BATCH, CONTEXT), "hologram": (GATE_SIDE, GATE_SIDE)}
SMALLEST_HOLOGRAM = (4, 4)  # the gate halves it twice


def parameter_shapes(design: Design) -> dict[str, tuple[int, ...]]:
    """Return the shape of each parameter of a small network, by its name in a weights file."""
    experts, fine, coarse = design.experts, design.channels, design.channels // 2
    layers: dict[str, tuple[int, ...]] = {}
    if experts > 1:
        first, second = GATE_CHANNELS
        layers["gate.features.0"], layers["gate.features.3"] = (first, 1, 3, 3), (second, first, 3, 3)
        layers["gate.dense"] = (experts, second)
    for expert in range(experts):
        layers[f"encoders.{expert}.fine.0"] = (fine, 2 * math.prod(CORE) + CONTEXT)
        layers[f"encoders.{expert}.surround"] = (coarse, 2 * math.prod(BLOCK))
        layers[f"encoders.{expert}.down"] = (coarse, fine)
    blended = {
        "up": (experts, 2 * fine, coarse),
        "skip": (experts, 2 * fine, fine + CONTEXT),
        "hidden": (experts, fine, 2 * fine),
        "head": (experts, ANSWERS, fine),
    }
    return (
        {f"{name}.weight": shape for name, shape in (layers | blended).items()}
        | {f"{name}.bias": shape[:1] for name, shape in layers.items()}
        | {f"{name}.bias": shape[:2] for name, shape in blended.items()}
    )


def context_weights(design: Design) -> list[str]:
    """Name the small network's weights whose last columns read the context."""
    return ["skip.weight", *(f"encoders.{expert}.fine.0.weight" for expert in range(design.experts))]
