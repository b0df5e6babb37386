"""What a model field leaves of a frame, and the noise in that at each spatial frequency."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter

from ....optics import Array, RadialModel

BINS = 40
SMOOTH_MODES = 3  # cosines each way that belong to the beam, and not to any particle
VALUES_PER_ESTIMATE = 150
TILES = 10  # each way, for the noise of a part of the frame
MODEL_ERROR = 3e-4  # of the frame's own power; no model is closer to a real frame, however clean that is


@dataclass(frozen=True)
class Residual:
    """The frame less the model's intensity."""

    image: Array
    cosines: Array  # its orthonormal cosine transform
    noise: np.ndarray  # (BINS,): the variance of one sample, if all frequencies were as noisy as this one
    power: float  # the variance within the band
    level: float  # the geometric mean of the noise over the band; a fit that lowers it has raised the likelihood


class Residuals:
    """Measures residuals on a radial model's grid. Its bins are even in √k, since backgrounds are steep at low k."""

    def __init__(self, model: RadialModel) -> None:
        self.model, self._backend = model, model.backend
        ky, kx = (math.pi * np.arange(n) / um for n, um in zip(model.shape, model.sampling.view_um, strict=True))
        self.k = np.hypot(ky[:, None], kx).astype(np.float32)
        self._top_k = min(model.band_k, math.pi / model.pitch_um.max())
        self.bin_k = self._top_k * ((np.arange(BINS) + 0.5) / BINS) ** 2
        bins = np.minimum(BINS * np.sqrt(self.k / self._top_k), BINS).astype(np.intp)
        bins[:SMOOTH_MODES, :SMOOTH_MODES] = BINS
        self._bins, self._counts = (
            self._backend.upload(bins.ravel()),
            np.bincount(bins.ravel(), minlength=BINS + 1)[:BINS],
        )
        # Finer detail of a bright focus is aliased in the model, and not in the resampled frame.
        compared = self.k <= model.band_k
        compared[:SMOOTH_MODES, :SMOOTH_MODES] = False
        self._compared = self._backend.upload(compared.astype(np.float32))
        apart = abs(np.arange(BINS) - np.arange(BINS)[:, None])
        pooled = np.stack([(apart <= width) @ self._counts for width in range(BINS)])
        width = (pooled >= min(VALUES_PER_ESTIMATE, self._counts.sum())).argmax(axis=0) + 0.5
        self._smoothing = np.exp(-((apart / width[:, None]) ** 2))

    def cosines(self, image: Array, inverse: bool = False) -> Array:
        """Return the orthonormal cosine transform of an image, or its inverse."""
        transform = self._backend.transforms.idct if inverse else self._backend.transforms.dct
        return transform(transform(image, axis=0, norm="ortho"), axis=1, norm="ortho")

    def of(self, hologram: Array, field: Array | None = None, empty: Residual | None = None) -> Residual:
        """Compare a hologram with the beam plus `field`. `empty` is the residual of no field."""
        model = 1 if field is None else (1 + field.real) ** 2 + field.imag**2
        level = hologram.mean() / (1 if field is None else model.mean())  # pyright: ignore[reportAttributeAccessIssue]
        cosines = self.cosines(hologram / level - model)
        cosines *= self._compared
        sums = self._backend.download(self._backend.sum_by(self._bins, (cosines * cosines).ravel(), BINS + 1))[:BINS]
        noise = self._smoothing @ sums / (self._smoothing @ self._counts) + 1e-12
        noise += MODEL_ERROR * (
            empty.noise + 0.1 * empty.power if empty else 0.1 * np.average(noise, weights=self._counts)
        )
        power, log = sums.sum() / self._counts.sum(), np.average(np.log(noise), weights=self._counts)
        return Residual(self.cosines(cosines, inverse=True), cosines, noise, float(power), math.exp(log))

    def weights(self, residual: Residual, k: np.ndarray) -> np.ndarray:
        """Return how much a fit should count the frequencies k: the apodisation over the noise."""
        return (self.model.light.apodisation(k) / np.interp(k, self.bin_k, residual.noise)).astype(np.float32)

    def chi_squared(self, residual: Residual, image: np.ndarray) -> float:
        """Return the χ² of an image under the noise of a residual."""
        cosines = self._backend.download(self.cosines(self._backend.upload(image)))
        cosines[:SMOOTH_MODES, :SMOOTH_MODES] = 0
        return float(np.sum(cosines**2 * self.weights(residual, self.k)))

    def clutter(self, residual: Residual, xy_um: np.ndarray) -> np.ndarray:
        """Return how much noisier than the whole frame it is about each place, and at least 1."""
        whitened, (rows, columns) = self.whitened(residual), np.floor_divide(self.model.shape, TILES).tolist()
        squares = (whitened * whitened)[: TILES * rows, : TILES * columns].reshape(TILES, rows, TILES, columns)
        tiles = gaussian_filter(self._backend.download(squares.mean(axis=(1, 3))), 0.7)
        y, x = (xy_um[:, ::-1] / self.model.sampling.view_um * TILES).astype(int).clip(0, TILES - 1).T
        return (tiles[y, x] / (tiles.mean() + 1e-20)).clip(1, None)

    def whitened(self, residual: Residual) -> Array:
        """Return the residual as an image whose noise has unit variance at every frequency."""
        gains = self._backend.upload(np.append(residual.noise, np.inf) ** -0.5).take(self._bins)
        return self.cosines(residual.cosines * gains.reshape(self.k.shape), inverse=True)
