"""Frames in, tracked particles out. Live, replay, `locate` and the Python API all run this."""

import math
from collections.abc import Sequence

import numpy as np

from ...models import choose_runtime
from ...optics import Array, Scatterers, choose_backend, resample
from ...rig import VELOCITY, Detections, Frame, HoloflowError, Rig, vectors
from .background import Flattener, Leftover, smooth_background, static_pattern
from .fit import fit_frame
from .following import Follower
from .instrument import Instrument, check_size
from .report import NOTHING_FOUND, Findings, judge, judge_network
from .self_calibration import Estimate, calibrate, describe_changes

BLANK = "The frame is blank: check the laser, the exposure and the lens cap."
BACKGROUND_FRAMES = (8, 32)  # the fewest that an average over time needs, and the most that it reads
CLEAN_SHARE = 0.8  # where the fit explains this much, a smooth background is good enough to start from
SHARP_SMEAR = 0.5  # of the resolution


class Localiser:
    """Finds and tracks the particles in a series of frames.

    It reads a few frames of `preview` for their size, for a background if none is given, and for whatever the rig
    file leaves out. `rig` then holds those estimates, and `notes` what the user should know of them.
    """

    def __init__(
        self,
        rig: Rig,
        preview: Sequence[Frame],
        background: np.ndarray | None = None,
        fit: bool = True,
        device: str = "auto",
    ) -> None:
        self._backend = choose_backend(device)
        self.rig = self._declared = rig
        self._fit = fit
        first = preview[0]
        self._shape = first.pixels.shape
        check_size(rig, self._shape)
        if background is not None:
            self._check_shape(background, "The background")
            if not np.nanmean(background) > 0:
                raise HoloflowError("The background is black: it must show the lit, empty cell")
        self._network = choose_runtime(self._backend)
        self.device = f"{self._backend.name} with {self._network.name}"
        self._follower = Follower()
        self._instrument: Instrument | None = None
        self._frames, self._next_estimate = 0, 1

        self.background_kind = "smooth" if background is None else "given"
        self._use_background(smooth_background(first.pixels) if background is None else background)
        estimate = self._estimate_from(first)
        if background is None and len(preview) >= BACKGROUND_FRAMES[0] and estimate.explained < CLEAN_SHARE:
            estimate = self._try_average(preview) or estimate
        self._adopt(estimate)
        self.notes = [note for note in (self._network.note, *describe_changes(rig, self.rig)) if note]

    def __call__(self, frame: Frame) -> Detections:
        self._check_shape(frame.pixels, f"Frame {frame.number}")
        time = frame.number if frame.time_s is None else frame.time_s
        rig, flat = self.rig, self._flatten(frame.pixels)
        found = Findings.none(BLANK) if flat is None else self._find(flat, time)
        self._frames += 1
        rows = self._follower.update(time, found)
        if self._instrument:
            rows = rows[self._instrument.sampling.in_view(found.xyz_um)]
        notes = describe_changes(self._declared, self.rig) if self.rig != rig else []
        notes += [found.note, self._blur_note(rows) if frame.time_s is not None else ""]
        return Detections(frame.number, frame.time_s, rows, found.explained, " ".join(filter(None, notes)))

    def _find(self, flat: Array, time: float) -> Findings:
        if not self._sure and self._frames >= self._next_estimate:
            self._adopt(calibrate(self._declared, flat, self._backend))
        if not (instrument := self._instrument):
            return Findings.none(NOTHING_FOUND)
        empty = instrument.refiner.evaluate(instrument.hologram(flat) / self._leftover.gain, Scatterers.none())
        if not self._fit:
            return judge_network(instrument, empty, self._network)
        fit = fit_frame(instrument, empty, self._follower.expected(time), self._network)
        if self.background_kind != "given":
            self._leftover.learn(fit.unexplained)
        found = judge(instrument, empty, fit)
        # Particles far stronger or weaker than the model's are not those that it was estimated from.
        self._sure &= not len(found.strength) or 0.4 < np.median(found.strength) < 3
        return found

    def _estimate_from(self, frame: Frame) -> Estimate:
        flat = self._flatten(frame.pixels)
        return Estimate(self._declared) if flat is None else calibrate(self._declared, flat, self._backend)

    def _adopt(self, estimate: Estimate) -> None:
        self._sure = estimate.sure
        if estimate.explained:  # a frame that showed nothing was quick to try; others are tried ever more rarely
            self._next_estimate = 4 * self._frames + 4
        if estimate.rig.particle and (not self._instrument or (estimate.sure and estimate.rig != self.rig)):
            self.rig = estimate.rig
            self._instrument = Instrument.of(self.rig, self._shape, self._backend)
            self._leftover = Leftover()

    def _use_background(self, background: np.ndarray) -> None:
        self.background = background.astype(np.float32)
        self._flatten = Flattener(self.background, self._backend)

    def _try_average(self, preview: Sequence[Frame]) -> Estimate | None:
        """Take the mean over time as the background, less its still particles, if anything moves in front of it."""
        flats = []
        for pick in np.unique(np.linspace(0, len(preview) - 1, BACKGROUND_FRAMES[1], dtype=int)):
            frame = preview[int(pick)]
            self._check_shape(frame.pixels, f"Frame {frame.number}")
            if (flat := self._flatten(frame.pixels)) is not None:
                flats.append(self._backend.download(flat))
        if len(flats) < BACKGROUND_FRAMES[0] or (static := static_pattern(flats)) is None:
            return None
        estimate = calibrate(self._declared, Flattener(static, self._backend)(flats[0]), self._backend)
        if not estimate.sure:
            return None
        instrument = Instrument.of(estimate.rig, self._shape, self._backend)
        empty = instrument.refiner.evaluate(instrument.hologram(static), Scatterers.none())
        still = judge(instrument, empty, fit_frame(instrument, empty, network=self._network)).parts
        still = still[abs(still.amplitude) < 2]  # what is far brighter than the particles that move is dirt
        fringes = empty.hologram - instrument.refiner.evaluate(empty.hologram, still).unexplained
        fringes = self._backend.download(resample(self._backend, fringes, self._shape))
        self._use_background(self.background * static / fringes.clip(0.2, None))
        self.background_kind = "temporal"
        return estimate

    def _blur_note(self, rows: np.ndarray) -> str:
        speeds = np.linalg.norm(vectors(rows, VELOCITY[:2]), axis=1)
        speeds = speeds[np.isfinite(speeds)]
        if not (self._instrument and self.rig.camera.exposure_s and speeds.any()):
            return ""
        sharp_s = SHARP_SMEAR * self._instrument.sampling.resolution_um / np.quantile(speeds, 0.9)
        if sharp_s > self.rig.camera.exposure_s:
            return ""
        # Rounded down to a power of two, so that the advice does not change with every frame.
        sharp_ms = 2.0 ** math.floor(math.log2(1000 * sharp_s))
        return f"The fastest particles are smeared by their motion: an exposure of {sharp_ms:.2g} ms would be sharp."

    def _check_shape(self, pixels: np.ndarray, what: str) -> None:
        if pixels.shape != self._shape:
            sizes = [" x ".join(map(str, shape[::-1])) for shape in (pixels.shape, self._shape)]
            raise HoloflowError(f"{what} is {sizes[0]} pixels, but the first frame is {sizes[1]}")
