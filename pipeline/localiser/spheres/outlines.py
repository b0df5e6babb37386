"""Objects that no sphere explains: a free complex field within an outline, in the plane where the object is sharpest."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....optics import CPU, RadialModel, fade, fast_even, radii

WINDOW = (48, 176)  # the least and the most samples from an object to the edge of the window that it is fitted in
OUTLINE_LEVEL, NOISE_LEVEL = 0.22, 2.2  # the outline's height, over the object's peak and over the noise
MARGIN = 2.0  # resolutions around the outline, for the ringing of its edge
STEPS, RATE, MOMENTUM = 5, 0.6, 0.45
PLANES = 13
SPHERE_MISFIT = 0.15  # the share of its light that a real sphere may differ by, through an objective's faults


@dataclass(frozen=True)
class Outline:
    """One object. Its field adds to that of the sphere that first stood for it."""

    window: tuple[slice, slice]  # of the grid
    field: np.ndarray  # in the focal plane, over the window
    points_um: np.ndarray  # (m, 2): the x and y of the samples within the outline
    xyz_um: np.ndarray  # (3,): the centre of its light
    length_um: float
    width_um: float
    diameter_um: float  # of a disc of the same area
    direction_rad: float
    misfit: float  # the share of the object's light that the sphere did not explain

    @property
    def is_sphere(self) -> bool:
        """Whether the sphere explains nearly all of the object."""
        return self.misfit < SPHERE_MISFIT

    def covers(self, xy_um: np.ndarray, radius_um: np.ndarray) -> np.ndarray:
        """Return which of these discs touch the outline."""
        points_um = self.points_um[:: len(self.points_um) // 500 + 1]
        return np.linalg.norm(xy_um[:, None] - points_um, axis=2).min(axis=1, initial=math.inf) < radius_um


def depth_of_focus_um(model: RadialModel, size_um: np.ndarray | float) -> np.ndarray:
    """Return how far from an object of this size its light stays about as narrow."""
    return model.light.wavenumber * (np.square(size_um) + (2 * model.resolution_um) ** 2) / (2 * math.pi)


def fit_outline(
    model: RadialModel, target: np.ndarray, others: np.ndarray, sphere: np.ndarray, xyz_um: np.ndarray, size_um: float
) -> Outline:
    """Fit the object near `xyz_um`, so that |1 + others + sphere + its field|² is the intensity `target`."""
    pitch_um, light = model.pitch_um, model.light
    half = int(np.clip((model.cone_um(xyz_um[2]) + size_um) / pitch_um.min(), *WINDOW)) + int(size_um / pitch_um.min())
    centre = np.rint((xyz_um[1::-1] - model.origin_um) / pitch_um).astype(int).clip(0, np.subtract(model.shape, 1))
    rows, columns = window = tuple(
        slice(max(at - half, 0), min(at + half, n)) for at, n in zip(centre, model.shape, strict=True)
    )
    target, rest = target[window], 1 + others[window] + sphere[window]
    shape = tuple(fast_even(side + half / 2) for side in target.shape)
    inner = slice(target.shape[0]), slice(target.shape[1])
    k = radii(shape, tuple(pitch_um))
    relative_kz, landing = light.relative_kz(k).astype(np.float32), light.slope(k) / (half * pitch_um.min())
    passed = fade(k, 0.85 * model.band_k, model.band_k).astype(np.float32)
    y_um, x_um = (
        (np.arange(n) + part.start) * pitch + origin
        for n, part, pitch, origin in zip(shape, window, pitch_um, model.origin_um, strict=True)
    )

    def spectrum_of(image: np.ndarray) -> np.ndarray:
        return CPU.transforms.fft2(image, shape)

    def correction(field: np.ndarray) -> np.ndarray:
        """The spectrum of the change of field that would remove what is left."""
        total = rest + field
        intensity = total.real**2 + total.imag**2
        return spectrum_of((target - intensity) * total / np.maximum(intensity, 1))

    z_um, field, own = float(xyz_um[2]), np.zeros(target.shape, np.complex64), spectrum_of(sphere[window])
    seed = np.hypot(y_um[:, None] - xyz_um[1], x_um - xyz_um[0]) < size_um / 2 + 2 * model.resolution_um
    seed[centre[0] - rows.start, centre[1] - columns.start] = True
    support, picture, free = seed, own, own
    for _ in range(3):
        left = correction(field)
        whole = (own + spectrum_of(field) + left) * passed
        picture = CPU.ifft(whole * CPU.cis(-relative_kz * z_um))
        z_um += _sharpest_shift_um(model, picture, support, z_um)
        onwards = CPU.cis(relative_kz * z_um) * passed * fade(landing * abs(z_um), 0.9, 1.4).astype(np.float32)
        picture = CPU.ifft(whole * onwards.conj())
        support = _support(model, picture, seed, inner)
        free, velocity = CPU.ifft(spectrum_of(field) * onwards.conj()) * support, 0
        for step in range(STEPS + 1):
            field = CPU.ifft(spectrum_of(free) * onwards)[inner]
            if step < STEPS:
                velocity = MOMENTUM * velocity + RATE * CPU.ifft(correction(field) * onwards.conj()) * support
                free = free + velocity
        picture, free = (CPU.ifft(each * onwards.conj()) for each in (own + spectrum_of(field), spectrum_of(field)))

    height = abs(picture) * support
    bright = height >= 0.5 * np.quantile(height[support], 0.95)
    points_um, core_um = (np.column_stack([x_um[x], y_um[y]]) for y, x in map(np.nonzero, (support, bright)))
    weights = height[bright] + 1e-12
    xy_um = np.average(core_um, axis=0, weights=weights)
    across, along = np.linalg.eigh(((core_um - xy_um).T * weights) @ (core_um - xy_um))[1].T
    length_um, width_um = (float(np.ptp(core_um @ axis) + pitch_um.mean()) for axis in (along, across))
    area_um2 = ndimage.binary_fill_holes(bright).sum() * pitch_um.prod()  # pyright: ignore[reportOptionalMemberAccess]
    noise = np.median(abs(CPU.ifft(correction(field) * onwards.conj()))[inner]) ** 2 / math.log(2)
    misfit = (np.sum(abs(free[support]) ** 2) - noise * support.sum()) / (np.sum(height**2) + 1e-20)
    direction_rad = (math.atan2(along[1], along[0]) + math.pi / 2) % math.pi - math.pi / 2
    diameter_um = math.sqrt(4 * area_um2 / math.pi)
    return Outline(
        (rows, columns),
        field,
        points_um,
        np.append(xy_um, z_um),
        length_um,
        width_um,
        diameter_um,
        direction_rad,
        float(misfit),
    )


def _support(model: RadialModel, picture: np.ndarray, seed: np.ndarray, inner: tuple[slice, slice]) -> np.ndarray:
    """The parts of the picture that stand out and hang together with the seed, with a margin."""
    spot = model.resolution_um / model.pitch_um.mean()
    height = np.sqrt(ndimage.gaussian_filter(picture.real**2 + picture.imag**2, spot))
    level = min(
        max(OUTLINE_LEVEL * height[seed].max(), NOISE_LEVEL * np.median(height[inner])), 0.7 * height[seed].max()
    )
    widened = ndimage.maximum_filter(height >= level, 2 * round(MARGIN * spot / 2) + 1)
    labels = ndimage.label(widened)[0]  # pyright: ignore[reportIndexIssue]
    return np.isin(labels, labels[seed & widened])


def _sharpest_shift_um(model: RadialModel, picture: np.ndarray, support: np.ndarray, z_um: float) -> float:
    """The shift in depth that gathers the object's field into the least area, which minimises Σ |field|."""
    y, x = np.nonzero(support)
    box = picture[y.min() : y.max() + 1, x.min() : x.max() + 1] * support[y.min() : y.max() + 1, x.min() : x.max() + 1]
    shape = tuple(fast_even(1.5 * side + 16) for side in box.shape)
    spectrum = CPU.transforms.fft2(box, shape)
    relative_kz = model.light.relative_kz(radii(shape, tuple(model.pitch_um))).astype(np.float32)
    typical_kz = -np.average(relative_kz, weights=abs(spectrum) ** 2 + 1e-20)
    shifts_um = np.linspace(-1.5, 1.5, PLANES) / typical_kz
    shifts_um = np.unique((z_um + shifts_um).clip(model.sampling.z_min_um, model.sampling.z_max_um)) - z_um
    areas = abs(CPU.ifft(spectrum * CPU.cis(-relative_kz * shifts_um.astype(np.float32)[:, None, None]))).sum(
        axis=(1, 2)
    )
    return float(shifts_um[areas.argmin()])
