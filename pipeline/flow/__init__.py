"""Tracks from particles, and the flow from tracks."""

from .tracker import Prediction, Tracker

__all__ = ["Prediction", "Tracker"]
