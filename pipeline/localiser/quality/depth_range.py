"""Looking for objects beyond the depths that the rig file gives."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....optics import Array, Backend, RadialModel, Sampling, resample
from ....rig import POSITION, Sample, vectors
from ..model import FrameFit
from ..spheres.foci import Foci, scales_for, strongest_apart
from ..spheres.residual import Residuals

WINDOW_SPOTS = 192  # resolutions across the middle of the view, which is enough to tell and bounds the time
FURTHEST = 0.04  # of the window's width squared over the wavelength; further off, a sphere shows only a few rings
PERIOD = 256  # in frames; a search takes as long as a few
CLEAR_SNR = 9
EDGE = 0.05  # of the window
FAINTEST = 0.02  # of a found object's power
FEWEST, FEWEST_SHARE = 2, 0.03  # fewer objects, or a smaller share of all, may be dust on a window


class DepthSearch:
    """Searches what a fit has left of a frame, from the focal plane to far beyond the sample."""

    def __init__(self, sampling: Sampling, backend: Backend) -> None:
        light, self.sampling, self._backend = sampling.light, sampling, backend
        side = math.ceil(WINDOW_SPOTS * math.pi / light.band_k / light.pixel_um)
        shape = tuple(min(side, pixels) for pixels in sampling.shape)
        self._window = tuple(
            slice((whole - part) // 2, (whole + part) // 2) for whole, part in zip(sampling.shape, shape, strict=True)
        )
        self._share = math.prod(shape) / math.prod(sampling.shape)
        # A focus shows on both sides of the focal plane, so distances from it are all that need searching.
        self._nearest_um = max(sampling.z_min_um, -sampling.z_max_um, 0)
        self._deepest_um = max(sampling.z_max_um, -sampling.z_min_um)
        furthest_um = max(
            FURTHEST * (min(shape) * light.pixel_um) ** 2 * light.wavenumber / (2 * math.pi), 2 * self._deepest_um
        )
        window = Sampling(light, shape, 0, furthest_um, light.band_k)
        self._residuals = Residuals(RadialModel(window, backend, most_rings=WINDOW_SPOTS))
        self._scales = scales_for(self._residuals)

    def search(self, unexplained: Array, variance: float, found_um: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the distances from the focal plane that would hold what lies beyond, and how much of that is in view.

        `variance` is the hologram's, and `found_um` the apparent places of the objects that were fitted.
        """
        model, sampling = self._residuals.model, self.sampling
        flat = 1 + resample(self._backend, unexplained, sampling.shape)[self._window]
        residual = self._residuals.of(model.hologram(flat))
        foci = sum((scale.search(residual) for scale in self._scales), Foci.none())
        # What is left of objects outside the view gathers at its edges, and a fault of the sensor in the focal plane.
        inner = (abs(foci.xyz_um[:, :2] / model.sampling.view_um[::-1] - 0.5) < 0.5 - EDGE).all(axis=1)
        power = foci.snr**2 * residual.power / model.sampling.independent_values * self._share
        foci = foci[inner & (foci.snr > CLEAR_SNR) & (power > FAINTEST * variance / (len(found_um) + 1))]
        foci = foci[strongest_apart(foci.xyz_um[:, :2], foci.radius_um, foci.snr / np.sqrt(foci.radius_um))]
        corner_um = np.array([part.start for part in self._window[::-1]]) * sampling.light.pixel_um
        foci = replace(foci, xyz_um=foci.xyz_um + np.append(corner_um, 0))
        z_um, blur_um = foci.xyz_um[:, 2], sampling.light.wavenumber * foci.radius_um**2 / math.pi
        beyond = ((z_um < self._nearest_um - blur_um) & (z_um > blur_um / 2)) | (z_um > self._deepest_um + blur_um)
        # The misfit of a found object comes to a focus anywhere along its axis.
        apart_um = np.linalg.norm(foci.xyz_um[:, None, :2] - found_um[:, :2], axis=2).min(axis=1, initial=math.inf)
        beyond &= apart_um > 2 * foci.radius_um
        count = beyond.sum() / self._share
        if beyond.sum() < min(FEWEST, len(found_um) + 1) or count < FEWEST_SHARE * len(found_um):
            return np.empty(0), 0
        return np.concatenate([(z_um - blur_um)[beyond].clip(0, None), (z_um + blur_um)[beyond]]), count


class DepthWatch:
    """Searches beyond the depths in the first frame and now and then. `beyond_um` are the true depths seen there."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._frames = backend, 0
        self._search: DepthSearch | None = None
        self.beyond_um, self.count = np.empty(0), 0.0

    def look(self, sampling: Sampling, result: FrameFit) -> bool:
        """Search what a fit has left, if that is due. Returns whether it has just found objects."""
        is_new = not self._search or self._search.sampling != sampling
        self._frames += 1
        if not is_new and self._frames % (PERIOD // 16 if self.count else PERIOD):
            return False
        if not self._search or is_new:
            self._search = DepthSearch(sampling, self._backend)
        xyz_um, believed = vectors(result.particles, POSITION), result.particles["confidence"] > 0.5
        unexplained = result.unexplained(believed | ~sampling.in_view(xyz_um))
        distances_um, self.count = self._search.search(unexplained, result.variance, xyz_um[believed])
        sides = [side for side, end_um in ((-1, sampling.z_min_um), (1, sampling.z_max_um)) if side * end_um > 0]
        apparent_um = np.outer(sides, distances_um).ravel()
        self.beyond_um = apparent_um / sampling.light.zoom(apparent_um).clip(0.1, None)
        return self.count > 0


def range_note(stated: Sample, z_um: np.ndarray) -> str:
    """Return the note on objects beyond the stated depths. `z_um` are the depths of all that were seen."""
    low_um, high_um = _rounded(z_um.min(), math.floor), _rounded(z_um.max(), math.ceil)
    is_scaled = abs(z_um).max() > 100 * max(abs(stated.z_min_um), abs(stated.z_max_um))
    units = " Lengths are in micrometres." if is_scaled else ""
    return (
        "Objects lie outside the rig file's depths, and are left out: "
        f"z_min_um = {low_um:g} and z_max_um = {high_um:g} would hold those seen.{units}"
    )


def _rounded(value: float, direction: Callable[[float], int]) -> float:
    """To two figures."""
    step = 10 ** (math.floor(math.log10(abs(value) + 1)) - 1)
    return direction(value / step) * step
