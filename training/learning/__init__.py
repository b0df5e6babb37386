"""The training loop, and what each network learns from. It needs PyTorch."""

from ...rig.extras import needs_extra

with needs_extra("train", "Training"):
    from .distributed import is_main
    from .loop import TrainingProgress, choose_device, optimise
    from .run import train

__all__ = ["TrainingProgress", "choose_device", "is_main", "optimise", "train"]
