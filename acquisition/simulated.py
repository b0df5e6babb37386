"""A camera that films a simulated suspension. The same rig gives the same film, so its truth can be had anywhere."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..rig import Camera, Frame, HoloflowError, Particle, Rig, Simulation
from ..simulation import Sensor, Simulator, Spheres, Suspension
from .cameras import RawBuffer

# What is simulated where the rig file does not say.
POLYSTYRENE_BEAD = Particle(diameter_um=1.0, index=1.59)
FRAME_RATE_HZ = 30.0
EXPOSURE_S = 1e-3


class SimulatedCamera:
    """Films the suspension that a rig's `[simulation]` table describes."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._simulation = rig.simulation or Simulation()
        self._particle = rig.particle or POLYSTYRENE_BEAD
        self._simulator = Simulator(rig, (self._simulation.rows, self._simulation.columns))
        self.frame_rate_hz = rig.camera.frame_rate_hz or FRAME_RATE_HZ

    def frames(self) -> Iterator[Frame]:
        """Yield an endless film, as fast as it can be computed."""
        noise = np.random.default_rng([self._simulation.seed, 1])
        for number, spheres in enumerate(self.scenes()):
            pixels = Sensor().expose(self._simulator.intensity(spheres), noise)
            yield Frame(number, number / self.frame_rate_hz, pixels)

    def truth(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield, for each frame, the numbers of the beads in view and their (n, 3) positions at mid-exposure."""
        for spheres in self.scenes():
            beads = np.flatnonzero(self._simulator.in_view(spheres.xyz_um))
            yield beads, spheres.xyz_um[beads]

    def beads(self) -> Spheres:
        """Return all the beads, by number, as they are in the first frame: their diameters and indices stay."""
        return next(self.scenes())

    def scenes(self) -> Iterator[Spheres]:
        """Yield, for each frame, all the particles of the simulated cell."""
        rig, simulation, simulator = self._rig, self._simulation, self._simulator
        view_um = (simulation.columns * rig.pixel_um, simulation.rows * rig.pixel_um)
        source_um = rig.optics.source_distance_um
        suspension = Suspension(simulation, rig.sample, self._particle, simulator.cell_um, view_um, source_um)
        while True:
            spheres = suspension.spheres(rig.camera.exposure_s or EXPOSURE_S)
            yield replace(spheres, xyz_um=simulator.wrap(spheres.xyz_um))
            suspension.advance(1 / self.frame_rate_hz)


class SimulatedDevice:
    """The simulated camera with a real one's settings. A machine that cannot keep up gets slow motion, not losses."""

    errors: tuple[type[Exception], ...] = ()

    def __init__(self, rig: Rig) -> None:
        self._camera, self._simulation = SimulatedCamera(rig), rig.simulation or Simulation()
        self._frames = self._camera.frames()
        self._lit_for = (rig.camera.exposure_s or EXPOSURE_S) * 10 ** ((rig.camera.gain_db or 0) / 20)
        self._taken = self._triggers = 0
        self._since = (0, 0.0)  # the number and the time from which the rate has held
        self._due_s = 0.0

    def open(self, serial: int | str | None) -> None:
        """There is nothing to plug in."""

    def start(self, settings: Camera) -> dict[str, Any]:
        """Take these settings, and return them as a camera would read them back."""
        x, y, columns, rows = region = settings.region or (0, 0, self._simulation.columns, self._simulation.rows)
        if x + columns > self._simulation.columns or y + rows > self._simulation.rows:
            raise HoloflowError(
                f"camera.region does not fit {self._simulation.columns} x {self._simulation.rows} pixels"
            )
        exposure_s, gain_db = settings.exposure_s or EXPOSURE_S, settings.gain_db or 0.0
        self._settings, self._window = settings, np.s_[y : y + rows, x : x + columns]
        self._brightness = exposure_s * 10 ** (gain_db / 20) / self._lit_for
        self._since = self._taken, self._clock_s()
        self._camera.frame_rate_hz = rate_hz = settings.frame_rate_hz or FRAME_RATE_HZ
        return {
            "model": "simulated",
            "exposure_s": exposure_s,
            "gain_db": gain_db,
            "frame_rate_hz": rate_hz,
            "region": region,
        }

    def fetch(self, wait_s: float) -> RawBuffer | None:
        """Return the next picture, or None if none is due within `wait_s`."""
        early_s = self._due_s - time.monotonic() if self._triggers or not self._settings.trigger else math.inf
        time.sleep(min(max(early_s, 0), wait_s))
        if early_s > wait_s or not wait_s:  # it holds no pictures ready
            return None
        self._due_s = max(self._due_s + 1 / self._camera.frame_rate_hz, time.monotonic())
        frame, clock_s = next(self._frames), self._clock_s()
        self._taken, self._triggers = self._taken + 1, max(0, self._triggers - 1)
        pixels = np.minimum(frame.pixels[self._window] * self._brightness, 2**16 - 1).astype(np.uint16)
        return RawBuffer(
            frame.number, clock_s, (pixels >> 8).astype(np.uint8) if self._settings.pixel_format == "Mono8" else pixels
        )

    def trigger(self) -> None:
        """Take one picture, as on a software trigger."""
        self._triggers += 1

    def stop(self) -> None:
        """It computes a picture only when asked for one."""

    def close(self) -> None:
        """It holds nothing but memory."""

    def _clock_s(self) -> float:
        number, time_s = self._since
        return time_s + (self._taken - number) / self._camera.frame_rate_hz
