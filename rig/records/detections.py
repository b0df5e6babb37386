"""What flows through the system: frames in, particles out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

POSITION = ("x_um", "y_um", "z_um")
VELOCITY = ("vx_um_s", "vy_um_s", "vz_um_s")  # per frame where the frames have no times; NaN until known
ERROR = ("x_error_um", "y_error_um", "z_error_um")  # standard errors

PARTICLE = np.dtype(
    [
        ("particle", "<i8"),  # the track's number
        *((name, "<f4") for name in (*POSITION, *VELOCITY, *ERROR)),
        ("confidence", "<f4"),  # from 0.5 to 1: how sure it is that this is a real particle
        ("strength", "<f4"),  # scattered amplitude, as a multiple of the model particle's
        ("diameter_um", "<f4"),  # for another shape, that of a disc of the same area
        ("diameter_error_um", "<f4"),
        ("refractive_index", "<f4"),  # its real part; NaN where the frames do not determine it
        ("refractive_index_error", "<f4"),
        ("is_sphere", "<f4"),  # 1, or 0 for an object that no sphere explains; NaN where that was not tested
        ("length_um", "<f4"),  # these three are NaN for a sphere
        ("width_um", "<f4"),
        ("direction_deg", "<f4"),  # of its length, from x towards y, from -90 to 90
    ]
)


def vectors(particles: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
    """Columns of a `PARTICLE` array side by side, as (n, len(names)) float64."""
    return np.stack([particles[name] for name in names], axis=-1, dtype=np.float64)


@dataclass(frozen=True)
class Frame:
    """One raw picture. A gap in the numbers is a lost frame."""

    number: int
    time_s: float | None
    pixels: np.ndarray  # (rows, columns)


def spread_over(frames: Sequence[Frame], most: int) -> Iterator[Frame]:
    """Up to `most` frames, evenly from the first to the last."""
    return (frames[at] for at in np.unique(np.linspace(0, len(frames) - 1, most, dtype=int)).tolist())


@dataclass(frozen=True)
class Detections:
    """What the localiser found in one frame."""

    frame: int
    time_s: float | None
    particles: np.ndarray  # of dtype PARTICLE
    explained: float  # the share of the fringes' power that the fit explains; NaN without a fit
    note: str = ""  # why the frame gave few particles or should not be trusted; empty when all is well
    ballistic: float = math.nan  # the share of the light at the camera that was never scattered
    saturated: float = math.nan  # the share of the pixels
    completeness: float = math.nan  # an estimate of the share of the particles in view that are reported
    gate_1: float = math.nan  # how much each of the network's three experts counts for this sample
    gate_2: float = math.nan
    gate_3: float = math.nan
