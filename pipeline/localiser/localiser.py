"""Frames in, tracked particles out. Live, replay, `locate` and the Python API all run this."""

import math
from collections.abc import Sequence

import numpy as np

from ...models import TorchRuntime
from ...optics import Array, Scatterers, choose_backend
from ...rig import ERROR, PARTICLE, POSITION, VELOCITY, Detections, Frame, HoloflowError, Particle, Rig
from ..flow import Tracker
from .background import Flattener, smooth_background
from .fit import fit_frame
from .instrument import Instrument
from .propose import network_peaks
from .report import Findings, judge
from .self_calibration import calibrate


class Localiser:
    def __init__(
        self,
        rig: Rig,
        preview: Sequence[Frame],
        background: np.ndarray | None = None,
        fit: bool = True,
        device: str = "auto",
    ) -> None:
        self._backend = choose_backend(device)
        self.device = self._backend.name
        self.notes: list[str] = []
        first = preview[0].pixels
        self.background_kind = "smooth" if background is None else "given"
        self.background = smooth_background(first) if background is None else background.astype(np.float32)
        self._check_size(first, "The background is")
        self._flatten = Flattener(self.background, self._backend.xp)
        self.rig = calibrate(rig, self._flatten(first), self._backend) or rig
        guess = self.rig.particle or Particle(diameter_um=1.0, index=1.59)
        self._instrument = Instrument.of(self.rig.model_copy(update={"particle": guess}), first.shape, self._backend)
        self._network = TorchRuntime(self._backend)
        self._tracker = Tracker()

    def _check_size(self, pixels, what):
        if pixels.shape != self.background.shape:
            raise HoloflowError(f"{what} of another size")

    def __call__(self, frame: Frame) -> Detections:
        self._check_size(frame.pixels, f"Frame {frame.number} is")
        instrument = self._instrument
        empty = instrument.refiner.evaluate(instrument.hologram(self._flatten(frame.pixels)), Scatterers.none())
        found = judge(instrument, empty, fit_frame(instrument, empty, None, self._network))
        time = frame.number if frame.time_s is None else frame.time_s
        numbers, velocity = self._tracker.update(time, found.particles.xyz_um, found.error_um)
        rows = np.empty(len(numbers), PARTICLE)
        for names, values in ((POSITION, found.particles.xyz_um), (VELOCITY, velocity), (ERROR, found.error_um)):
            for name, column in zip(names, values.T, strict=True):
                rows[name] = column
        rows["particle"], rows["confidence"], rows["strength"] = numbers, found.confidence, abs(found.particles.amplitude)
        rows = rows[instrument.sampling.in_view(found.particles.xyz_um)]
        return Detections(frame.number, frame.time_s, rows, found.explained, found.note)
