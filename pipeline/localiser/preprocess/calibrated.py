"""How the localiser uses a rig's calibration."""

import math

import numpy as np
from scipy.ndimage import laplace

from ....rig import ERROR, POSITION, VELOCITY, Calibration, HoloflowError, Measured, Particle, Rig
from ....rig.calibration import REMEDY

LEAST_OVERLAP = 0.25  # of the expected; a new cell changes part of the fixed pattern, and a new region all of it
SURE_ERRORS = 6


def filled_in(rig: Rig) -> Rig:
    """Return the rig, with the calibration's particle and spherical aberration where the rig file gives none."""
    if not (calibration := rig.calibration):
        return rig
    particle, optics = rig.particle, rig.optics
    if not particle and calibration.diameter_um and calibration.index:
        particle = Particle(diameter_um=calibration.diameter_um.value, index=calibration.index.value)
    if optics.spherical_aberration_rad is None and calibration.spherical_aberration_rad:
        optics = optics.model_copy(update={"spherical_aberration_rad": calibration.spherical_aberration_rad.value})
    return rig.model_copy(update={"particle": particle, "optics": optics})


def check_frame(calibration: Calibration, pixels: np.ndarray) -> None:
    """Refuse a frame that the calibration was not made for."""
    if pixels.shape != (calibration.rows, calibration.columns):
        raise HoloflowError(
            f"The calibration is for frames of {calibration.columns} x {calibration.rows} pixels, "
            f"and these are {pixels.shape[1]} x {pixels.shape[0]}: {REMEDY}"
        )
    types = (calibration.pixel_type, pixels.dtype.name)
    if calibration.dark and set(types) == {"uint8", "uint16"}:
        raise HoloflowError(f"The calibration's dark frame is of {types[0]} pixels, and these are {types[1]}: {REMEDY}")
    background, expected = calibration.image("background"), calibration.fixed_pattern
    level = float(np.nan_to_num(pixels, posinf=0, neginf=0).mean()) - calibration.value("dark_counts")
    if background is None or not expected or level < 0.1 * calibration.value("background_counts"):
        return
    seen = pattern_overlap(background - dark_frame(calibration), pixels, level)
    if seen.value + SURE_ERRORS * seen.error < expected and seen.value < LEAST_OVERLAP * expected:
        raise HoloflowError(
            f"The frames lack the calibration's fixed pattern, so they are of another region, camera or cell: {REMEDY}"
        )


def pattern_overlap(background: np.ndarray, pixels: np.ndarray, level: float) -> Measured:
    """Return how much of the background's finest detail is in a frame. Pixel gains make that a fingerprint."""
    detail = laplace(np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)) / level
    agreement = np.sign(laplace(background)) * detail
    return Measured(float(agreement.mean()), 1.5 * float(agreement.std()) / math.sqrt(agreement.size))  # they overlap


def dark_frame(calibration: Calibration | None) -> np.ndarray | float:
    """Return the calibration's dark frame, or 0."""
    dark = calibration.image("dark") if calibration else None
    return 0.0 if dark is None else dark


def straighten(particles: np.ndarray, calibration: Calibration) -> None:
    """Correct rows of `PARTICLE`, in place, for the depth scale and the beam's tilt."""
    for names in (POSITION, VELOCITY, ERROR):
        *sideways, depth = (particles[name] for name in names)
        depth *= calibration.value("depth_scale", 1)
        for values, tilt in zip(sideways, ("tilt_x_rad", "tilt_y_rad"), strict=True):
            shift = calibration.value(tilt) * depth
            values[:] = np.hypot(values, shift) if names is ERROR else values + shift
