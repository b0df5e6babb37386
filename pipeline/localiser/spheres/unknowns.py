"""The unknowns of a sphere, as the columns of an (n, 10) array, and the spectrum that they give."""

import math

import numpy as np

from ....optics import FormFactors, RadialModel

# The position is apparent, in µm. Phase and gain are those of the light that falls on the sphere.
X, Y, Z, PHASE, LOG_DIAMETER, CONTRAST, ABSORPTION, LOG_GAIN, DAMPING, ABERRATION = range(10)
UNKNOWNS = 10
PLACE, TRAITS = slice(X, LOG_DIAMETER), slice(LOG_DIAMETER, UNKNOWNS)
# The index contrast and the absorption index are unit · sinh(unknown). That is their logarithm where they are large,
# so diameter and contrast trade along a straight line, yet it passes through zero.
CONTRAST_UNIT, ABSORPTION_UNIT = 0.01, 0.002
HIGHEST_INDEX, HIGHEST_ABSORPTION = 3.0, 2.0
SIZE_STEP, DELAY_STEP_RAD = 0.002, 0.02  # of the finite differences


def diameters_um(unknowns: np.ndarray) -> np.ndarray:
    """Return the true diameters."""
    return np.exp(unknowns[:, LOG_DIAMETER])


def contrasts(unknowns: np.ndarray) -> np.ndarray:
    """Return each complex refractive index, less the medium's."""
    return CONTRAST_UNIT * np.sinh(unknowns[:, CONTRAST]) + 1j * ABSORPTION_UNIT * np.sinh(unknowns[:, ABSORPTION])


def material(diameter_um: np.ndarray | float, contrast: np.ndarray | complex) -> np.ndarray:
    """Return the unknowns LOG_DIAMETER, CONTRAST and ABSORPTION along the last axis."""
    parts = np.arcsinh(np.real(contrast) / CONTRAST_UNIT), np.arcsinh(np.imag(contrast) / ABSORPTION_UNIT)
    return np.stack(np.broadcast_arrays(np.log(diameter_um), *parts), axis=-1)


class SphereSpectra:
    """Gives the spectra of spheres in the focal plane, as the camera sees them.

    S(k) = gain · exp(i phase) · F(k) · transfer(k) · exp(i (kz - K) z) · exp(i aberration ρ⁴ - damping (k z)²), where
    k z is in units of its largest value. The damping is that of partly coherent light.
    """

    def __init__(self, model: RadialModel) -> None:
        self.model, self._light = model, (light := model.light)
        self.forms = FormFactors(light, model.k, np.float32)
        self.vacuum_k = light.wavenumber / light.medium_index
        self._transfer = light.transfer(model.k).astype(np.complex64)
        self._relative_kz = light.relative_kz(model.k).astype(np.float32)
        self._rho4 = ((model.k / light.pupil_k) ** 4).astype(np.float32)
        self._blur = ((model.k / model.band_k / model.deepest_um) ** 2).astype(np.float32)
        self.largest_um = min(model.reach_um, min(model.sampling.view_um))
        sampling = model.sampling
        # A little outside the sample's depths is believable, but not among the twin images across the focal plane.
        margin_um = sampling.focus_depth_um + 0.05 * (sampling.z_max_um - sampling.z_min_um)
        least_um = max(sampling.z_min_um - margin_um, 0 if sampling.z_min_um >= 0 else -math.inf)
        self.depths_um: tuple[float, ...] = (
            least_um,
            min(sampling.z_max_um + margin_um, 0 if sampling.z_max_um <= 0 else math.inf),
        )

    def apparent_um(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the diameters as a point source enlarges them."""
        return diameters_um(unknowns) * self._light.zoom(unknowns[:, Z])

    def delays_rad(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the complex phase that each sphere adds to the ray through its centre."""
        return self.vacuum_k * diameters_um(unknowns) * contrasts(unknowns)

    def radii_um(self, unknowns: np.ndarray) -> np.ndarray:
        """Return how far from its axis each sphere's light falls."""
        return np.minimum(self.model.cone_um(unknowns[:, Z]) + self.apparent_um(unknowns) / 2, self.model.reach_um)

    def bounded(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the nearest unknowns that are physical, and within reach of the sample's depths."""
        medium, unknowns = self._light.medium_index, unknowns.copy()
        unknowns[:, Z] = unknowns[:, Z].clip(self.depths_um[0], self.depths_um[1])
        largest_um = self.largest_um / self._light.zoom(unknowns[:, Z])
        # A trace of gain is allowed, so that the absorption of clear spheres can scatter about zero.
        trace = -0.15 / (self.vacuum_k * diameters_um(unknowns))
        least = material(0.02 * self.model.resolution_um, 0.95 - medium + 1j * trace)
        most = material(largest_um, HIGHEST_INDEX - medium + 1j * HIGHEST_ABSORPTION)
        unknowns[:, LOG_DIAMETER:LOG_GAIN] = unknowns[:, LOG_DIAMETER:LOG_GAIN].clip(least, most)
        unknowns[:, DAMPING] = unknowns[:, DAMPING].clip(0, None)
        return unknowns

    def paths(self, unknowns: np.ndarray) -> np.ndarray:
        """Return all of each spectrum but its form factor."""
        own = unknowns.astype(np.float32)[:, :, None]
        phase = own[:, PHASE] + own[:, ABERRATION] * self._rho4
        exponent = own[:, LOG_GAIN] - own[:, DAMPING] * own[:, Z] ** 2 * self._blur
        size = np.exp(exponent.clip(-20, None))  # smaller values would be denormal in later products, and slow
        return (
            self.model.propagators(unknowns[:, Z])
            * self._transfer
            * (size * np.cos(phase) + 1j * (size * np.sin(phase)))
        )

    def __call__(self, unknowns: np.ndarray) -> np.ndarray:
        """Return the (n, len(k)) spectra."""
        return self._forms(*self._apparent(unknowns)) * self.paths(unknowns)

    def with_slopes(self, unknowns: np.ndarray) -> np.ndarray:
        """Return (n, 7, len(k)): each spectrum, then its derivatives by the unknowns in `SLOPED`."""
        diameter_um, contrast = self._apparent(unknowns)
        step = DELAY_STEP_RAD / (self.vacuum_k * diameter_um).clip(20, None)
        # The form factor swings with the delay, and is smooth in the diameter at a fixed delay.
        wider = math.exp(SIZE_STEP)
        sizes_um = np.concatenate([diameter_um, diameter_um * wider, diameter_um])
        forms = self._forms(sizes_um, np.concatenate([contrast, contrast / wider, contrast + step]))
        spectra, enlarged, denser = forms.reshape(3, len(unknowns), -1) * self.paths(unknowns)
        by_size, by_index = (enlarged - spectra) / SIZE_STEP, (denser - spectra) / step.astype(np.float32)[:, None]
        own = unknowns.astype(np.float32)[:, :, None]
        zoom, blur = self._light.zoom(own[:, Z]), own[:, Z] * self._blur
        slopes = [
            spectra * (1j * self._relative_kz - 2 * own[:, DAMPING] * blur) + by_size * (self._light.curvature / zoom),
            by_size + by_index * contrast.astype(np.complex64)[:, None],
            by_index * (CONTRAST_UNIT * np.cosh(own[:, CONTRAST]) / zoom),
            by_index * (1j * ABSORPTION_UNIT * np.cosh(own[:, ABSORPTION]) / zoom),  # F is analytic in the index
            spectra * (-own[:, Z] * blur),
            spectra * (1j * self._rho4),
        ]
        return np.stack([spectra, *slopes], axis=1)

    def _apparent(self, unknowns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.apparent_um(unknowns), contrasts(unknowns) / self._light.zoom(unknowns[:, Z])

    def _forms(self, diameter_um: np.ndarray, contrast: np.ndarray) -> np.ndarray:
        return self.forms(diameter_um, self._light.medium_index + contrast)


SLOPED = [Z, LOG_DIAMETER, CONTRAST, ABSORPTION, DAMPING, ABERRATION]
