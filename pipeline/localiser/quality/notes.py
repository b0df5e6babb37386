"""How far a frame's result can be trusted, in figures and in plain words."""

import math

import numpy as np

from ....optics import Sampling
from ....rig import Detections
from .candidates import REPORTED

BLANK = "The frame is blank: check the laser, the exposure and the lens cap."
NOTHING_FOUND = "No particle stands out of the noise: the cell is empty, or its particles are too faint or too many."
POOR_MODEL = (
    "The fit explains less than half of the fringes, so particles may be missing. "
    "Unless the frames are just noisy, check the background, the wavelength, the pixel size and the depth range."
)
FAINT = "The particles barely stand out, so many are missing: use more light, a cleaner background or fewer of them."
SOME_MISSING = "Some particles are lost in speckle or noise: use more light, a cleaner background or fewer of them."
VEILED = "If the empty cell shows speckle too, a window scatters: clean it, and give a background taken through it."
SPECKLED = "The background itself is speckle, which hides particles: a window scatters, so clean or replace it."
SATURATED = "More than 1% of the pixels are saturated, which distorts the fringes: shorten the exposure."
NEGATIVE = "Many pixels are negative, as light never is: give unsigned frames, with no background subtracted."
BLACK_BORDER = "The frame has a black border, whose edge passes for fringes: crop it."

TIP_OF_THE_ICEBERG = 0.1  # where a smaller share is seen, some of it is chance alignments of the rest
WHOLE = 0.95  # the completeness above which nothing need be said
FEWEST_MISSED = 3  # fewer may be one doubtful peak among a handful of particles
EASY_SNR = 7  # of one particle among all the others; down to here a single frame gives a Jaccard index of 0.99
TURBID_SHARE = 0.99  # of ballistic light; a frame with more is limited by its noise, not by its particles
SHARP_SMEAR = 0.5  # of the resolution
NEGATIVE_SHARE = 0.01  # of the pixels; subtracting a dark frame leaves fewer below zero


def ballistic_share(variance: float) -> float:
    """Return the share of the light at the camera that was never scattered.

    A steady beam of share η plus speckle has an intensity whose relative variance is 1 - η².
    """
    return math.sqrt(max(1 - variance, 0))


def completeness(sampling: Sampling, present: float, reported: np.ndarray) -> float:
    """Return an estimate of the share of the particles in view that are reported.

    It allows for those that were too faint to propose or to believe, and for pairs that share one focus.
    """
    if not present:
        return math.nan
    foci = math.prod(sampling.view_um) / sampling.resolution_um**2
    foci *= max((sampling.z_max_um - sampling.z_min_um) / sampling.focus_depth_um, 1)
    return float(min(reported.sum() / present, 1) * math.exp(-3 * present / foci))


def worth_reporting(sampling: Sampling, present: float, confidence: np.ndarray) -> np.ndarray:
    """Return which candidates to report, of about `present` real objects in view."""
    believed = confidence > REPORTED
    return confidence > 0.999 if completeness(sampling, present, believed) < TIP_OF_THE_ICEBERG else believed


def verdict(detections: Detections, snr: float, crowded: bool) -> str:
    """Return what most limits a frame's result; empty when all is well."""
    found = len(detections.particles)
    incomplete = detections.completeness < 0.7 if found else snr < EASY_SNR
    if (crowded and not detections.completeness > WHOLE) or (incomplete and detections.ballistic < TURBID_SHARE):
        outcome = "some particles are missing" if found else "its particles are withheld"
        dilution = max(math.ceil((EASY_SNR / snr) ** 2), 2)
        advice = f"Dilute it {dilution}-fold, or use a thinner cell."
        return f"The sample is too dense or turbid, so {outcome}. {advice} {VEILED}"
    if detections.saturated > 0.01:
        return SATURATED
    if not found:
        return NOTHING_FOUND
    if incomplete:
        return FAINT
    if detections.explained < 0.5:
        return POOR_MODEL
    # Light that the optics scatter hides the faintest particles first, while the fit still explains most fringes.
    missed = found * (1 / detections.completeness - 1)
    return f"{SOME_MISSING} {VEILED}" if detections.completeness < WHOLE and missed >= FEWEST_MISSED else ""


def root_cause(note: str, pixels: np.ndarray, speckled: bool) -> str:
    """Bad pixels or a scattering window look like a dense or an empty sample, and would get advice that cannot help."""
    edges = pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]
    has_border = not all(edge.any() for edge in edges)
    if not (note or has_border) or pixels.min() == pixels.max():
        return note
    if np.mean(pixels < 0) > NEGATIVE_SHARE:
        return NEGATIVE
    if speckled:
        return SPECKLED
    return f"{note} {BLACK_BORDER}".strip() if has_border else note


def blur_note(sampling: Sampling, velocity_um_s: np.ndarray, exposure_s: float | None) -> str:
    """Return advice on the exposure if motion smears the particles, and otherwise nothing."""
    speeds = np.linalg.norm(velocity_um_s[:, :2], axis=1)
    speeds = speeds[np.isfinite(speeds)]
    if not exposure_s or not len(speeds):
        return ""
    fast_um_s, sharp_um = float(np.quantile(speeds, 0.9)), SHARP_SMEAR * sampling.resolution_um
    if fast_um_s * exposure_s < sharp_um:
        return ""
    # Rounded down to a power of two, so that the advice does not change with every frame.
    sharp_ms = 2.0 ** math.floor(math.log2(1000 * sharp_um / fast_um_s))
    return f"The fastest particles are smeared by their motion: an exposure of {sharp_ms:.2g} ms would be sharp."
