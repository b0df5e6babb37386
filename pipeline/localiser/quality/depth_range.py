"""Looking for objects beyond the depths that the rig file gives."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....optics import Array, Backend, RadialModel, Sampling, resample
from ..spheres.foci import Foci, scales_for, strongest_apart
from ..spheres.residual import Residuals

WINDOW_SPOTS = 192  # resolutions across the middle of the view, which is enough to tell and bounds the time
FURTHEST = 0.04  # of the window's width squared over the wavelength; further off, a sphere shows only a few rings
CLEAR_SNR = 9
EDGE = 0.05  # of the window
FAINTEST = 0.02  # of a found object's power
FEWEST, FEWEST_SHARE = 2, 0.03  # fewer objects, or a smaller share of all, may be dust on a window


class DepthRangeCheck:
    """Searches what a fit has left of a frame, from the focal plane to far beyond the sample."""

    def __init__(self, sampling: Sampling, backend: Backend) -> None:
        light, self._sampling, self._backend = sampling.light, sampling, backend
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

    def note(self, unexplained: Array, variance: float, found_um: np.ndarray) -> tuple[str, float]:
        """Return what to tell of objects beyond the range, and how many the view holds.

        `variance` is the hologram's, and `found_um` the places of the objects that were reported.
        """
        model, sampling = self._residuals.model, self._sampling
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
            return "", 0
        ends_um = [*((z_um - blur_um)[beyond].clip(0, None)), *(z_um + blur_um)[beyond], *abs(found_um[:, 2])]
        side = 1 if sampling.z_max_um > 0 else -1
        low_um, high_um = sorted(
            side * each / sampling.light.zoom(side * each) for each in (min(ends_um), max(ends_um))
        )
        low_um = -high_um if sampling.z_min_um < 0 < sampling.z_max_um else low_um
        units = " Lengths are in micrometres." if min(ends_um) > 20 * self._deepest_um else ""
        return (
            f"Objects lie outside the depths that are searched, and are missing: z_min_um = {_rounded(low_um, math.floor)} "
            f"and z_max_um = {_rounded(high_um, math.ceil)} would hold those seen.{units}"
        ), count


def _rounded(value: float, direction: Callable[[float], int]) -> str:
    """To two figures."""
    step = 10 ** (math.floor(math.log10(abs(value) + 1)) - 1)
    return f"{direction(value / step) * step:g}"
