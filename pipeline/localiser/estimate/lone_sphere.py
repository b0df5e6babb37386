"""The sphere behind one set of rings, by a search of every size, index and depth.

Close behind a large sphere the scattered field is as strong as the beam, and no linear measurement finds it.
"""

import numpy as np
from scipy.optimize import least_squares
from scipy.special import j0

from ....optics import Sampling, sphere_spectra
from ....rig import Particle
from .mean_particle import INDEX_RANGE, LARGEST_UM, SCALE_COST, SPOTS, spheres_to_try

RADII = 64  # each half a resolution wide
SHIFTS = np.arange(-4, 8, 0.2)  # in focal depths from the focus; a sphere is a lens, and lies before its focus


def match_rings(sampling: Sampling, flat: np.ndarray, focus_um: np.ndarray) -> tuple[Particle, float, float]:
    """The particle, its depth, and the contrast of its rings relative to theory."""
    light = sampling.light
    radius_um, profile, weights = _profile(sampling, flat, focus_um)
    reach_um = radius_um.max() + sampling.slope * (abs(focus_um[2]) + SHIFTS.max() * sampling.focus_depth_um)
    edges = np.linspace(0, sampling.band_k, int(reach_um / sampling.resolution_um) + 32)
    k = (edges[1:] + edges[:-1]) / 2
    hankel = j0(k[:, None] * radius_um) * (light.transfer(k) * k * edges[1] / (2 * np.pi))[:, None]

    def fringes(intensity: np.ndarray) -> np.ndarray:
        return (intensity - (intensity @ weights**2)[..., None]) * weights

    def rings(spectra: np.ndarray, z_um: float) -> np.ndarray:
        field = spectra @ (np.exp(1j * light.relative_kz(k) * z_um)[:, None] * hankel).astype(spectra.dtype)
        return fringes(2 * np.real(field) + abs(field) ** 2)

    seen = fringes(profile)
    norm = np.linalg.norm(seen)
    spheres = spheres_to_try(sampling, SPOTS)
    spectra = sphere_spectra(light, k, *spheres.T).astype(np.complex64)
    starts = []
    # Beyond the sample lies the twin image, which a sphere of the opposite contrast would match as well.
    depths_um = (focus_um[2] + SHIFTS * sampling.focus_depth_um).clip(sampling.z_min_um, sampling.z_max_um)
    for z_um in np.unique(depths_um):
        table = rings(spectra, z_um)
        overlap = (table @ seen).clip(1e-12, None)
        scale = overlap / (np.einsum("ij,ij->i", table, table) + 1e-30)
        cost = SCALE_COST * np.log(scale) ** 2 - overlap * scale / norm**2
        starts.append((cost.min(), [*spheres[cost.argmin()], z_um, np.log(scale[cost.argmin()])]))

    def misfits(unknowns: np.ndarray) -> np.ndarray:
        model = rings(sphere_spectra(light, k, unknowns[:1], unknowns[1:2]), unknowns[2])[0] * np.exp(unknowns[3])
        return np.append((model - seen) / norm, np.sqrt(SCALE_COST) * unknowns[3])

    bounds = np.array([(0.011, LARGEST_UM), INDEX_RANGE, (-np.inf, np.inf), (-np.inf, np.inf)]).T
    solutions = (
        least_squares(misfits, np.clip(start, *bounds), bounds=tuple(bounds), x_scale="jac", max_nfev=30)
        for _, start in sorted(starts)[:6]
    )
    diameter_um, index, z_um, log_scale = min(solutions, key=lambda solution: solution.cost).x.tolist()
    return Particle(diameter_um=diameter_um, index=index), z_um, float(np.exp(log_scale))


def _profile(sampling: Sampling, flat: np.ndarray, centre_um: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The radius and mean brightness of each ring of pixels, and weights of unit norm."""
    y_um, x_um = (
        np.arange(n) * sampling.light.pixel_um - um for n, um in zip(flat.shape, centre_um[1::-1], strict=True)
    )
    distance_um = np.hypot(y_um[:, None], x_um)
    near = distance_um < RADII * sampling.resolution_um / 2
    _, ring, counts = np.unique(
        (2 * distance_um[near] / sampling.resolution_um).astype(int), return_inverse=True, return_counts=True
    )
    radius_um, brightness = (np.bincount(ring, values[near]) / counts for values in (distance_um, flat))
    return radius_um, brightness, np.sqrt(counts / counts.sum())
