"""Plain propagation of a whole field by the angular spectrum method, with no model of what is in it."""

import numpy as np

from .backend.arrays import CPU
from .fourier import fast_even
from .light import Light, plane_waves, radii


def propagate(field: np.ndarray, light: Light, distance_um: float) -> np.ndarray:
    """Carry a periodic (rows, columns) field on the pixels' grid downstream, or upstream for a negative distance.

    Each plane wave gains the phase (kz - k) · distance on the unscattered beam.
    """
    relative_kz = light.relative_kz(radii(field.shape, (light.pixel_um, light.pixel_um)))
    return CPU.ifft(CPU.fft(field.copy()) * CPU.cis(relative_kz * distance_um))


class AngularSpectrum:
    """The plane waves of a hologram's fringes, from which the scattered field is backpropagated to any depth.

    The objective's known aberrations are undone, and waves outside its band are dropped. The twin image stays, out
    of focus.
    """

    def __init__(self, fringes: np.ndarray, light: Light, pitch_um: tuple[float, ...], farthest_um: float) -> None:
        """`fringes` is a (rows, columns) flat-fielded hologram less 1. No depth may be beyond ±`farthest_um`."""
        self._shape = fringes.shape
        # Without a margin as wide as a particle's cone of light, fringes would wrap around the edges.
        cone = min(float(light.slope(light.band_k)) * abs(farthest_um) / min(pitch_um), max(fringes.shape))
        padded = tuple(fast_even(side + cone) for side in fringes.shape)
        k = radii(padded, pitch_um)
        pupil_rad = np.angle(light.transfer(k)) + light.uneven_rad(*plane_waves(padded, pitch_um))
        self._spectrum = CPU.transforms.fft2(fringes.astype(np.float32), padded) * CPU.cis(-pupil_rad)
        self._spectrum[k >= light.band_k] = 0
        self._relative_kz = light.relative_kz(k).astype(np.float32)

    def backpropagate(self, z_um: float) -> np.ndarray:
        """Return the complex (rows, columns) scattered field at a depth, as a share of the unscattered beam's."""
        waves = self._spectrum * CPU.cis(self._relative_kz * np.float32(-z_um))
        return CPU.ifft(waves)[: self._shape[0], : self._shape[1]]
