"""The dynamic synthesis networks as PyTorch modules, for training and for the published design."""

from ...rig.extras import needs_extra

with needs_extra("train", "Training, and running a network of the published design,"):
    from .dsn import DSN
    from .loading import build, load_weights, network_from, pack_weights, torch_device
    from .published import find_beads, mean_shares, network_inputs, patches
    from .vnet import PATCH_SIDE, PLANES, VNet

__all__ = [
    "DSN",
    "PATCH_SIDE",
    "PLANES",
    "VNet",
    "build",
    "find_beads",
    "load_weights",
    "mean_shares",
    "network_from",
    "network_inputs",
    "pack_weights",
    "patches",
    "torch_device",
]
