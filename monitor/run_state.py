"""All that the monitor knows of a run."""

import numpy as np

from ..pipeline.measures import view_um
from ..rig import Detections, Frame, Record, Rig, Setup, has_picture
from .health import Health
from .history import History
from .view import flat_gain


class RunState:
    """Taking a record is cheap, so that a fast stream can be taken whole and drawn only now and then."""

    def __init__(self) -> None:
        self.health, self.history = Health(), History()
        self.setup: Setup | None = None
        self.shown: Shown | None = None
        self._frame: Frame | None = None
        self._gain = np.ones(())

    def take(self, record: Record) -> None:
        self.health.take(record)
        match record:
            case Setup():
                if self.setup and self.setup.background.shape != record.background.shape:
                    self.history = History()
                self.setup, self._gain = record, flat_gain(record.background)
                if self.shown and self.shown.frame.pixels.shape == self._gain.shape:
                    self.shown = Shown(self.shown.frame, self.shown.found, record.rig, self._gain)
            case Frame():
                self._frame = record
            case Detections() if self.setup and self._frame and self._frame.number == record.frame:
                self.history.add(record)
                self.shown = Shown(self._frame, record, self.setup.rig, self._gain)

    @property
    def needs_setup(self) -> bool:
        """A setup is published only when it changes, so a late or slow subscriber must ask for it."""
        return not self.setup or getattr(self._frame, "epoch", self.setup.epoch) != self.setup.epoch


class Shown:
    """A frame, with the particles, the rig and the background that belong to it."""

    def __init__(self, frame: Frame, found: Detections, rig: Rig, gain: np.ndarray) -> None:
        self.frame, self.found, self.rig, self._gain = frame, found, rig, gain
        self.bounds_um = view_um(rig, frame.pixels.shape[-2:])
        self.time_unit = "frame" if found.time_s is None else "s"

    def flat(self) -> np.ndarray:
        """The frame over its background. Real fringes are often far fainter than the blemishes of the beam."""
        if not has_picture(self.frame):
            return np.ones(self.frame.pixels.shape[-2:], np.float32)
        gain = self._gain if self._gain.shape == self.frame.pixels.shape else np.float32(1)
        return np.multiply(self.frame.pixels, gain, dtype=np.float32)
