"""What a fit says is there: objects, how well each is placed, and how far each can be believed."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, ndtr

from ....optics import Scatterers
from ....rig import ERROR, PARTICLE, POSITION, particles_from
from ..fit.amplitudes import FLOOR, PAIR_AMPLITUDE, large_amplitude, least_amplitude
from ..fit.crowding import HEAVY_DISCOUNT, freedom, snr_discount
from ..fit.gauss_newton import Fit
from ..fit.operators import Operators
from .diameters import Sizes, size_beads
from .objects import describe_clump, group_objects

REPORTED = 0.5  # the least confidence that is reported
REPORTED_SNR = 5.8  # noise alone, after the fit has made the most of it, seldom passes this
PROPOSED_SNR = 3.3  # half of the particles this faint are proposed in some round
REPORTED_SIZE = 1.4  # times the least size that the fit keeps
SPHERE_SHARE = 0.85  # of an object's light, that one bead must have for the object to be a sphere
EDGE_SPOTS = 5  # in resolutions
DEPTH_PER_TAPER = 0.3  # a sphere of another size is also a lens of another power, which shifts its focus
ERROR_ALLOWANCE = 1.5  # neighbours share light, which a particle's own block of the fit does not know
WANDER = 0.31  # other particles' light shifts a focus by this many radians of rim phase per unit of fringe contrast


@dataclass(frozen=True)
class Candidates:
    """Objects in and around the view, doubtful ones too, and the fitted particles that they are made of."""

    particles: np.ndarray  # rows of `PARTICLE`
    stands_for: np.ndarray  # how many real objects there are for each one like this that is fitted
    parts: Scatterers
    owner: np.ndarray  # the object that each part belongs to

    @classmethod
    def none(cls) -> Self:
        """Return no candidates."""
        return cls(np.empty(0, PARTICLE), np.empty(0), Scatterers.none(), np.empty(0, int))


def score_fit(operators: Operators, fit: Fit) -> Candidates:
    """Return the objects of a fit, with their errors, sizes and confidence."""
    sampling, parts = operators.sampling, fit.particles
    if not len(parts):
        return Candidates.none()
    uncertainty = operators.solver.uncertainty(fit, parts)
    # Past a heavy discount, `is_crowded` or message passing has judged the frame as a whole.
    snr = uncertainty.snr * (1 if fit.is_solved else max(snr_discount(sampling, fit), HEAVY_DISCOUNT))
    contrast = math.sqrt(max(fit.variance - fit.unexplained_variance, 0))
    error_um = np.hypot(
        ERROR_ALLOWANCE / math.sqrt(freedom(sampling, fit)) * uncertainty.error_um,
        WANDER * contrast * sampling.radian_um,
    )
    # Twice as bright as the rest, it is probably a pair within one focus; in focus, it overlaps its twin image.
    pair = abs(parts.amplitude) > PAIR_AMPLITUDE * large_amplitude(fit)
    in_focus = abs(parts.xyz_um[:, 2]) < 0.25 * sampling.focus_depth_um
    error_um[:, 2] = np.hypot(error_um[:, 2], DEPTH_PER_TAPER * parts.taper_um)
    error_um = np.hypot(error_um, np.column_stack([pair, pair, pair | in_focus]) * sampling.radian_um)
    # At the view's edge, a faint bead may be the end of the streak of one outside it.
    room_um = np.minimum(parts.xyz_um[:, :2], sampling.view_um[::-1] - parts.xyz_um[:, :2]).min(axis=1)
    least = np.maximum(
        least_amplitude(fit),
        (room_um < EDGE_SPOTS * sampling.resolution_um) * FLOOR * fit.amplitudes[0] ** 2 / fit.amplitudes[1],
    )
    margin = abs(parts.amplitude) / (REPORTED_SIZE * least) - 1
    confidence = expit(2 * (snr - REPORTED_SNR)) * expit(8 * margin)
    # Only the lucky ones of faint particles are proposed, and the luck makes them look brighter than the model.
    proposed = ndtr(snr / abs(parts.amplitude).clip(1, None) - PROPOSED_SNR).clip(0.02, None)
    stands_for = np.where(confidence > REPORTED, 1 + pair, ndtr(4 * margin)) / proposed
    return _as_objects(
        operators,
        parts,
        size_beads(operators, fit, parts, uncertainty),
        error_um,
        confidence,
        stands_for,
        1 - contrast**2 / fit.variance,
    )


def score_network(operators: Operators, empty: Fit, parts: Scatterers, chance: np.ndarray) -> Candidates:
    """Return the objects that the network alone has found, with these chances."""
    error_um = operators.solver.uncertainty(empty, parts).error_um
    # The network places a particle to about a tenth of a voxel, however clear it is.
    error_um = np.hypot(error_um, 0.1 * operators.sampling.voxel_frame()[1])
    unknown = np.full(len(parts), np.nan)
    return _as_objects(operators, parts, None, error_um, chance, unknown, 1)


def _as_objects(
    operators: Operators,
    parts: Scatterers,
    sizes: Sizes | None,
    error_um: np.ndarray,
    confidence: np.ndarray,
    stands_for: np.ndarray,
    unexplained: float,
) -> Candidates:
    if not len(parts):
        return Candidates.none()
    believed = confidence > REPORTED
    owner = np.arange(len(parts)) + len(parts)
    owner[believed] = group_objects(operators.sampling, parts[believed], unexplained)
    _, owner, counts = np.unique(owner, return_inverse=True, return_counts=True)
    amplitude = abs(parts.amplitude).astype(float)
    power = np.bincount(owner, amplitude**2)
    xyz_um = np.column_stack([np.bincount(owner, amplitude**2 * axis) / power for axis in parts.xyz_um.T])
    brightest_first = np.argsort(-amplitude)
    lead = brightest_first[np.unique(owner[brightest_first], return_index=True)[1]]
    rows = particles_from(lead, ())
    for name, column in zip(POSITION + ERROR, np.hstack([xyz_um, error_um[lead]]).T, strict=True):
        rows[name] = column
    rows["confidence"], rows["strength"] = confidence[lead], np.sqrt(power)
    if sizes:
        zoom = operators.sampling.light.zoom(xyz_um[:, 2])
        for name, column in sizes._asdict().items():
            rows[name] = column[lead] / (zoom if name.endswith("_um") else 1)
        rows["is_sphere"] = 1
        # A bead with only faint specks around it is still a sphere.
        for at in np.flatnonzero((counts > 1) & (amplitude[lead] ** 2 < SPHERE_SHARE * power)):
            describe_clump(operators.sampling, parts[owner == at], sizes.diameter_um[owner == at], rows[at])
    return Candidates(rows, stands_for[lead], parts, owner)
