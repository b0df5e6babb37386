"""All that the monitor knows of a run."""

import numpy as np

from ..pipeline.measures import view_um
from ..rig import PARTICLE, Detections, Frame, Record, Rig, Setup, has_picture
from .health import Health
from .history import History
from .view import apparent_um, flat_gain


class RunState:
    """Follows a run's records. Taking one is cheap, so a fast stream is taken whole and drawn only now and then."""

    def __init__(self) -> None:
        self.health, self.history = Health(), History()
        self.setup: Setup | None = None
        self.shown: Shown | None = None
        self._frame: Frame | None = None
        self._gain = np.ones(())

    def take(self, record: Record) -> None:
        """Note a record. Detections are shown only on their own frame."""
        self.health.take(record)
        match record:
            case Setup():
                if self.setup and self.setup.background.shape != record.background.shape:
                    self.history = History()
                self.setup, self._gain = record, flat_gain(record.background)
                if self.shown and self.shown.frame.number >= record.frame:  # the setup has come late
                    self.shown = Shown(self.shown.frame, self.shown.found, record.rig, self._gain, record.model)
            case Frame():
                self._frame = record
            case Detections() if self.setup and self._frame and self._frame.number == record.frame:
                self.history.add(record)
                self.shown = Shown(self._frame, record, self.setup.rig, self._gain, self.setup.model)

    @property
    def needs_setup(self) -> bool:
        """Whether to ask for the setup, which is published only when it changes and so may have been missed."""
        status = self.health.status
        return not self.setup or bool(status and status.setup_frame not in (None, self.setup.frame))


class Shown:
    """A frame, with the particles, the rig and the background that belong to it."""

    def __init__(self, frame: Frame, found: Detections, rig: Rig, gain: np.ndarray, model: str = "beads") -> None:
        self.frame, self.found, self.rig, self._gain, self.model = frame, found, rig, gain, model
        self.bounds_um = view_um(rig, frame.pixels.shape[-2:])
        self.time_unit = "frame" if found.time_s is None else "s"

    @classmethod
    def raw(cls, frame: Frame, rig: Rig) -> "Shown":
        """Return a frame that has not been localised."""
        return cls(frame, Detections(frame.number, frame.time_s, np.empty(0, PARTICLE), np.nan), rig, np.ones(()))

    def apparent_um(self) -> np.ndarray:
        """Return the (n, 3) positions at which the particles show in this hologram."""
        return apparent_um(self.found.particles, self.rig, self.frame.pixels.shape[-2:])

    def flat(self) -> np.ndarray:
        """Return the frame over its background. Real fringes are often far fainter than the beam's blemishes."""
        if not has_picture(self.frame):
            return np.ones(self.frame.pixels.shape[-2:], np.float32)
        gain = self._gain if self._gain.shape == self.frame.pixels.shape else np.float32(1)
        return np.multiply(self.frame.pixels, gain, dtype=np.float32)
