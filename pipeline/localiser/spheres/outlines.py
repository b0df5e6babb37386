"""Objects that no sphere explains: a free complex field within an outline, in the plane where they are sharpest."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import ndimage

from ....optics import CPU, RadialModel, fade, fast_even, radii
from .foci import vertex

WINDOW = (48, 176)  # the least and the most samples from an object to the edge of the window that it is fitted in
# Each pass finds the plane, draws the outline at this share of the peak, and takes some steps. The first outline holds
# none of the twin image, which then fades as the object is fitted.
LEVELS = (0.65, 0.5, 0.36, 0.25, 0.17)
NOISE_LEVEL = 2.2  # the least height of an outline, over the median around it
STEPS, RATE, MOMENTUM = 3, 0.8, 0.3
MOST_PLANES = 32
ELONGATED, ELONGATED_MISFIT = 1.3, 0.03  # a length over a width, and the misfit that then shows another shape
SPHERE_MISFIT = 0.15  # the share of its light that a real sphere may differ by, through an objective's faults


@dataclass(frozen=True)
class Outline:
    """One object. Its field adds to that of the sphere that first stood for it."""

    window: tuple[slice, ...]  # of the grid
    field: np.ndarray  # in the focal plane, over the window
    points_um: np.ndarray  # (m, 2): the x and y of the samples within the outline
    core_um: np.ndarray  # the same, for those above half of its height
    xyz_um: np.ndarray  # (3,): the centre of its light
    diameter_um: float  # of a disc with the area of its core
    misfit: float  # the share of the object's light that the sphere did not explain
    is_sphere: bool

    def covers(self, xy_um: np.ndarray, radius_um: np.ndarray | float) -> np.ndarray:
        """Return which of these discs touch the outline."""
        points_um = self.points_um[:: len(self.points_um) // 500 + 1]
        return np.linalg.norm(xy_um[:, None] - points_um, axis=2).min(axis=1, initial=math.inf) < radius_um


def extents(model: RadialModel, points_um: np.ndarray) -> tuple[float, float, float]:
    """Return the length and the width of an area of (m, 2) samples, and the angle of its length from x towards y."""
    apart_um = points_um - points_um.mean(axis=0)
    across, along = np.linalg.eigh(apart_um.T @ apart_um)[1].T
    length_um, width_um = (float(np.ptp(points_um @ axis) + model.pitch_um.mean()) for axis in (along, across))
    return length_um, width_um, (math.atan2(along[1], along[0]) + math.pi / 2) % math.pi - math.pi / 2


def depth_of_focus_um(model: RadialModel, size_um: np.ndarray | float) -> np.ndarray:
    """Return how far from an object of this size its light stays about as narrow."""
    return model.light.wavenumber * (np.square(size_um) + (2 * model.resolution_um) ** 2) / (2 * math.pi)


class _Window:
    """The part of the grid around one place, and propagation within it."""

    def __init__(self, model: RadialModel, xyz_um: np.ndarray, size_um: float) -> None:
        self.model, pitch_um = model, float(model.pitch_um.min())
        half = int(
            np.clip((model.cone_um(xyz_um[2]) + size_um) / pitch_um, *WINDOW) + min(size_um / pitch_um, WINDOW[1])
        )
        centre = (
            np.rint((xyz_um[1::-1] - model.origin_um) / model.pitch_um).astype(int).clip(0, np.subtract(model.shape, 1))
        )
        self.slices = tuple(
            slice(max(at - half, 0), min(at + half, n)) for at, n in zip(centre, model.shape, strict=True)
        )
        self.inner = tuple(slice(part.stop - part.start) for part in self.slices)
        self.shape = tuple(fast_even(part.stop + half / 2) for part in self.inner)
        self.y_um, self.x_um = (
            (np.arange(n) + part.start) * pitch + origin
            for n, part, pitch, origin in zip(self.shape, self.slices, model.pitch_um, model.origin_um, strict=True)
        )
        self.k = radii(self.shape, tuple(model.pitch_um)).astype(np.float32)
        self.relative_kz = model.light.relative_kz(self.k).astype(np.float32)
        self._landing = (model.light.slope(self.k) / (half * pitch_um)).astype(np.float32)
        self._passed = fade(self.k, 0.85 * model.band_k, model.band_k)

    def spectrum(self, image: np.ndarray) -> np.ndarray:
        """Return the spectrum of an image of the window, which is padded with zeros."""
        padded = np.zeros(self.shape, np.complex64)
        padded[: image.shape[0], : image.shape[1]] = image
        return CPU.fft(padded)

    def propagator(self, z_um: float) -> np.ndarray:
        """Return what carries a spectrum from this depth to the focal plane, less the rays that leave the window."""
        return CPU.cis(self.relative_kz * z_um) * (self._passed * fade(self._landing * abs(z_um), 0.9, 1.4))

    def disc(self, xy_um: np.ndarray, radius_um: float) -> np.ndarray:
        """Return the mask of a disc, which holds at least the nearest sample."""
        distance_um = np.hypot(self.y_um[:, None] - xy_um[1], self.x_um - xy_um[0])
        return distance_um <= max(radius_um, distance_um.min())

    def places_um(self, mask: np.ndarray) -> np.ndarray:
        """Return the x and y of the samples of a mask, as (m, 2)."""
        y, x = np.nonzero(mask)
        return np.column_stack([self.x_um[x], self.y_um[y]])


def fit_outline(
    model: RadialModel, target: np.ndarray, others: np.ndarray, sphere: np.ndarray, xyz_um: np.ndarray, size_um: float
) -> Outline:
    """Fit the object near `xyz_um`, so that |1 + others + sphere + its field|² is the intensity `target`."""
    window = _Window(model, xyz_um, size_um)
    target, rest = target[window.slices].clip(0, None), 1 + others[window.slices] + sphere[window.slices]

    def correction(field: np.ndarray) -> np.ndarray:
        """The spectrum of the change of field that would remove what is left."""
        total = rest + field
        intensity = np.real(total) ** 2 + np.imag(total) ** 2
        return window.spectrum((target - intensity) / np.maximum(intensity, np.maximum(target, 1)) * total)

    z_um, field, own = float(xyz_um[2]), np.zeros(target.shape, np.complex64), window.spectrum(sphere[window.slices])
    support = seed = window.disc(xyz_um, size_um / 2 + 2 * model.resolution_um)
    back = window.propagator(z_um).conj()
    for count, level in enumerate(LEVELS):
        whole = own + window.spectrum(field) + correction(field)
        near = ndimage.maximum_filter(support, 9)
        if count == 0:
            z_um = _best_depth_um(window, whole * np.sqrt(window.k), near, z_um, 24, _concentration)
        else:
            z_um = _best_depth_um(window, whole, near, z_um, 1, _passivity)
        onwards = window.propagator(z_um)
        back = onwards.conj()
        support = _support(model, CPU.ifft(whole * back), seed | support, window.inner, level)
        free, velocity = CPU.ifft(window.spectrum(field) * back) * support, 0
        for _ in range(STEPS):
            velocity = MOMENTUM * velocity + RATE * CPU.ifft(correction(field) * back) * support
            free = free + velocity
            field = CPU.ifft(window.spectrum(free) * onwards)[window.inner]

    height = abs(CPU.ifft((own + window.spectrum(field)) * back)) * support
    core = cast(np.ndarray, ndimage.binary_fill_holes(height >= 0.5 * np.quantile(height[support], 0.95))) & support
    core_um = window.places_um(core)
    noise = np.median(abs(CPU.ifft(correction(field) * back))[window.inner]) ** 2 / math.log(2)
    free_power = np.sum(abs(CPU.ifft(window.spectrum(field) * back)[support]) ** 2) - noise * support.sum()
    centre_um = np.append(np.average(core_um, axis=0, weights=height[core] + 1e-12), z_um)
    diameter_um = math.sqrt(4 * core.sum() * model.pitch_um.prod() / math.pi)
    misfit = float(free_power / (np.sum(height**2) + 1e-20)) if own.any() else 1
    apart_um = window.places_um(support) - centre_um[:2]
    across, along = np.linalg.eigvalsh((apart_um.T * height[support] ** 4) @ apart_um)
    is_sphere = misfit < (ELONGATED_MISFIT if along > ELONGATED**2 * across else SPHERE_MISFIT)
    return Outline(window.slices, field, window.places_um(support), core_um, centre_um, diameter_um, misfit, is_sphere)


def is_bridged(model: RadialModel, fringes: np.ndarray, first_um: np.ndarray, second_um: np.ndarray) -> bool:
    """Return whether the refocused fringes stay high all along the line between two places, as those of a rod do."""
    window = _Window(model, (first_um + second_um) / 2, float(np.hypot(*(first_um - second_um)[:2])) / 2)
    spectrum, heights = window.spectrum(fringes[window.slices]) * np.sqrt(window.k), []
    for xyz_um in np.linspace(first_um, second_um, 9):
        picture = abs(CPU.ifft(spectrum * window.propagator(float(xyz_um[2])).conj()))
        heights.append(picture[window.disc(xyz_um, 3 * model.resolution_um)].max() / np.median(picture[window.inner]))
    return min(heights) > max(2 * NOISE_LEVEL, 0.5 * min(heights[0], heights[-1]))


def _support(
    model: RadialModel, picture: np.ndarray, seed: np.ndarray, inner: tuple[slice, ...], share: float
) -> np.ndarray:
    """The parts of the picture that stand out and hang together with the seed, with a margin of one resolution."""
    spot = model.resolution_um / model.pitch_um.mean()
    height = np.sqrt(ndimage.gaussian_filter(np.real(picture) ** 2 + np.imag(picture) ** 2, 0.6 * spot))
    peak = height[seed].max()
    level = min(max(share * peak, NOISE_LEVEL * np.median(height[inner])), 0.7 * peak)
    widened = ndimage.maximum_filter(height >= level, 2 * round(spot) + 1)
    labels = cast(tuple[np.ndarray, int], ndimage.label(widened))[0]
    return np.isin(labels, labels[seed & widened])


def _concentration(field: np.ndarray) -> float:
    """Highest near an object, at the object or at the focus that it makes as a lens."""
    return float(np.sum(abs(field).astype(float) ** 4))


def _passivity(field: np.ndarray) -> float:
    """Highest in the object's own plane, the only one in which the light is nowhere brighter than the beam."""
    return -float(np.sum((abs(1 + field) - 1).clip(0, None) ** 2) / (np.sum(abs(field) ** 2) + 1e-20))


def _best_depth_um(
    window: _Window,
    spectrum: np.ndarray,
    near: np.ndarray,
    z_um: float,
    reach_rad: float,
    merit: Callable[[np.ndarray], float],
) -> float:
    """The depth, within this typical defocus of `z_um`, at which the field within the mask `near` has most merit."""
    sampling = window.model.sampling
    own = abs(window.spectrum(CPU.ifft(spectrum * window.propagator(z_um).conj()) * near)) ** 2
    reach_um = reach_rad / -np.average(window.relative_kz, weights=own + 1e-20)
    ends_um = np.clip([z_um - reach_um, z_um + reach_um], sampling.z_min_um, sampling.z_max_um)
    planes = int(np.clip(1.3 * reach_rad * np.ptp(ends_um) / reach_um, 7, MOST_PLANES))
    depths_um = np.linspace(ends_um[0], ends_um[1], planes)
    waves, step = (
        spectrum * window.propagator(float(depths_um[0])).conj(),
        CPU.cis(window.relative_kz * float(depths_um[0] - depths_um[1])),
    )
    sharpness = []
    for _ in depths_um:
        sharpness.append(merit(CPU.ifft(waves.copy())[near]))
        waves *= step
    best = int(np.argmax(sharpness))
    shift = vertex(*sharpness[best - 1 : best + 2]) if 0 < best < len(depths_um) - 1 else 0
    return float(depths_um[best] + shift * (depths_um[1] - depths_um[0]))
