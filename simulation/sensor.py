"""A simulated sensor, which turns light into counts."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sensor:
    """A 12-bit CMOS sensor, read out as Mono16."""

    electrons: float = 2500  # collected by a pixel when the cell is empty
    full_well_electrons: float = 10_500
    read_noise_electrons: float = 2.5

    def expose(self, intensity: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a frame's noisy 16-bit counts, from an intensity that is 1 where the cell is empty."""
        mean = intensity.astype(np.float32) * self.electrons
        # At hundreds of electrons shot noise is Gaussian, and that is five times quicker to draw.
        noise = np.sqrt(mean + self.read_noise_electrons**2) * rng.standard_normal(mean.shape, np.float32)
        counts = np.rint((mean + noise) * (4095 / self.full_well_electrons)).clip(0, 4095)
        return counts.astype(np.uint16) << 4
