"""Offline: simulated data sets and the training of the DSN."""

from .old_loop import train
from .scenes import Scene, random_scene

__all__ = ["Scene", "random_scene", "train"]
