"""What a model leaves unexplained in a frame, and how noisy that is at each spatial frequency."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .backend.arrays import Array
from .forward import ForwardModel
from .fourier import analyse
from .sampling import RINGS

SAMPLES_PER_ESTIMATE = 300  # independent values behind each ring's noise; it is then good to about 8%
LANES = 64  # each ring is summed in this many parts, so that a GPU's threads do not queue to add to one
DARKEST = 0.1  # of the beam's intensity; in a darker fringe the model's phase is too unsure
QUIETEST = 0.2  # no ring counts as quieter than this, relative to those that hold the signal


@dataclass(frozen=True)
class Noise:
    """Power per unit area of spectrum, in µm², for each ring."""

    density: np.ndarray
    ring_k: np.ndarray
    signal: np.ndarray  # the model particle's power in each ring
    apodisation: np.ndarray  # see `Light.apodisation`

    @cached_property
    def weights(self) -> np.ndarray:
        """What whitens this noise. Other particles, shot noise and leftover background each get their due.

        Rings that the particle leaves nearly dark are quiet, but that is where a model of it is least right.
        """
        typical = _geometric_mean(self.density, self.signal * self.ring_k)
        return self.apodisation / np.maximum(self.density, QUIETEST * typical)

    @cached_property
    def level(self) -> float:
        """The geometric mean over the band: a fit that lowers it has raised the likelihood."""
        return _geometric_mean(self.density, self.ring_k)

    @property
    def power(self) -> float:
        """In proportion to the variance within the band."""
        return float(self.density @ self.ring_k / self.ring_k.sum())


def _geometric_mean(values: np.ndarray, weights: np.ndarray) -> float:
    return math.exp(np.log(values) @ weights / weights.sum())


class ResidualSpectrum:
    """Compares frames with model fields, in the spectrum of the padded grid."""

    def __init__(self, model: ForwardModel) -> None:
        self.sampling, self.backend = sampling, backend = model.sampling, model.backend
        self._signal, self._apodisation = abs(model.ring_form_factor) ** 2, sampling.light.apodisation(sampling.ring_k)
        rings = sampling.rings(sampling.padded_grid)
        self._rings = backend.upload(rings)
        self._lanes = backend.upload(rings.ravel() + (RINGS + 1) * (np.arange(rings.size) % LANES))
        self._bins = np.bincount(rings.ravel(), minlength=RINGS + 1)[:RINGS]
        independent = self._bins * math.prod(sampling.grid) / math.prod(sampling.padded_grid)
        width = np.clip(SAMPLES_PER_ESTIMATE / (2.5 * independent + 1), 1, RINGS * 3 / math.sqrt(min(sampling.grid)))
        self._smoothing = np.exp(-0.5 * ((np.arange(RINGS) - np.arange(RINGS)[:, None]) / width[:, None]) ** 2)

    def compare(self, hologram: Array, field: Array) -> tuple[Array, Array]:
        """Return the hologram, of mean 1, less the field's intensity; and twice the change of field that is needed.

        The change is along the field, and mends its modulus. Both shot noise and the light of unfitted particles are
        even in the modulus, whereas in intensity they are strongest in the bright fringes.
        """
        xp, model = self.backend.xp, field.real**2 + field.imag**2
        # The frame's absolute level is unknown, and so is the light that unfitted particles add to it.
        measured = hologram * model.mean()
        ratio = xp.sqrt(xp.maximum(measured, 0) / xp.maximum(model, DARKEST))
        return measured - model, field * (2 * (ratio - ratio.mean()))

    def spectrum(self, change: Array) -> Array:
        """Return the spectrum, in µm², of a complex change of field on the fine grid."""
        sampling = self.sampling
        spectrum = analyse(self.backend, change, sampling.padded_fine, sampling.padded_grid)
        spectrum *= math.prod(sampling.view_um) / math.prod(sampling.fine)
        return spectrum

    def ring_sums(self, values: Array) -> Array:
        """Return the sum of a real spectrum over each ring."""
        sums = self.backend.sum_by(self._lanes, values.ravel(), LANES * (RINGS + 1))
        return sums.reshape(LANES, -1).sum(axis=0)[:RINGS]

    def ring_power(self, spectrum: Array) -> Array:
        """Return the sum of a spectrum's power over each ring."""
        return self.ring_sums(spectrum.real**2 + spectrum.imag**2)

    def ring_means(self, values: Array) -> np.ndarray:
        """Return the mean of a real spectrum over each ring, on the host."""
        return self.backend.download(self.ring_sums(values)) / self._bins.clip(1, None)

    def noise(self, power: np.ndarray) -> Noise:
        """Return the noise that has this `ring_power`."""
        density = (self._smoothing @ power) / (self._smoothing @ self._bins * math.prod(self.sampling.view_um))
        # Single precision leaves this much even of a perfect fit.
        return Noise(
            density + 1e-12 * math.prod(self.sampling.pitch_um), self.sampling.ring_k, self._signal, self._apodisation
        )

    def spread(self, per_ring: Array) -> Array:
        """Lay a value for each ring out on the padded grid's spectrum. It is 0 outside the band."""
        xp = self.backend.xp
        return xp.concatenate([per_ring, xp.zeros(1, per_ring.dtype)]).take(self._rings)
