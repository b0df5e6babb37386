"""The columns that the wire, the log and the tables carry, all derived from `PARTICLE` and `Detections`."""

import math
from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np

from .detections import PARTICLE, Detections

FIGURES = tuple(field.name for field in fields(Detections) if field.type is float)  # one value per frame


def particles_from(columns: Any, names: Collection[str]) -> np.ndarray:
    """A `PARTICLE` array from the columns that have these names. The others are NaN, or 0 if they hold integers."""
    particles = np.zeros(len(columns), PARTICLE)
    for name in PARTICLE.names or ():
        if name in names:
            particles[name] = columns[name]
        elif PARTICLE[name].base.kind == "f":
            particles[name] = math.nan
    return particles
