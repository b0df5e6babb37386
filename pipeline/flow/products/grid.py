"""The velocity on a grid: the mean of the steps in each cell, and the smooth field with its derivatives."""

import numpy as np
import pandas as pd

from .motion import FlowField
from .statistics import BinnedRatio
from .steps import Steps

CHUNK_POINTS = 4096
SMOOTH_COLUMNS = (
    *((f"v{axis}", "um_s") for axis in "xyz"),
    *((f"vorticity_{axis}", "per_s") for axis in "xyz"),
    ("shear_rate", "per_s"),
)


class VelocityGrid:
    """In each cell of a (3, 2) box: the distance that steps centred there covered, over the time that they took."""

    def __init__(self, bounds_um: np.ndarray, cells: tuple[int, int, int]) -> None:
        self.cells, self._corner_um = cells, bounds_um[:, 0]
        self._size_um = np.ptp(bounds_um, axis=1) / cells
        self._means = BinnedRatio(int(np.prod(cells)), 4)

    def cell_of(self, xyz_um: np.ndarray) -> np.ndarray:
        """Return the table's row for each of (n, 3) positions."""
        place = ((xyz_um - self._corner_um) / self._size_um).astype(int)
        return np.asarray(np.ravel_multi_index(tuple(place.T), self.cells, mode="clip", order="F"))

    def add(self, steps: Steps) -> None:
        """Take in steps."""
        values = np.column_stack([steps.shift_um, steps.midpoint_um[:, 2] * steps.duration])
        self._means.add(self.cell_of(steps.midpoint_um), steps.track, values, steps.duration)

    def table(self, prefix: str = "") -> pd.DataFrame:
        """Return one row for each cell, with x changing fastest. `prefix` leads the names of the velocities."""
        place = np.unravel_index(np.arange(np.prod(self.cells)), self.cells, order="F")
        centre_um = self._corner_um + (np.column_stack(place) + 0.5) * self._size_um
        mean, error = self._means.ratios()
        columns = {f"{axis}_um": centre_um[:, number] for number, axis in enumerate("xyz")}
        columns |= {"mean_z_um": mean[:, 3], "steps": self._means.samples, "visits": self._means.clusters}
        columns |= {f"{prefix}v{axis}_um_s": mean[:, number] for number, axis in enumerate("xyz")}
        columns |= {f"{prefix}v{axis}_error_um_s": error[:, number] for number, axis in enumerate("xyz")}
        return pd.DataFrame(columns)


def smooth_field(field: FlowField | None, xyz_um: np.ndarray, is_wet: np.ndarray) -> pd.DataFrame:
    """Return the velocity, vorticity and shear rate at (n, 3) positions, with errors. They are NaN outside the fluid.

    The shear rate is √(2 S:S), where S is the symmetric part of the velocity gradient. In simple shear it is the slope.
    """
    values, errors = np.full((2, len(SMOOTH_COLUMNS), len(xyz_um)), np.nan)
    wet = np.flatnonzero(is_wet)
    for rows in np.array_split(wet, -(-len(wet) // CHUNK_POINTS)) if field and len(wet) else ():
        assert field
        gradient = np.array([field.replicates(xyz_um[rows], tuple(unit)) for unit in np.eye(3, dtype=int)])
        vorticity = [gradient[j, k] - gradient[k, j] for j, k in ((1, 2), (2, 0), (0, 1))]
        shear_rate = np.sqrt(np.square(gradient + gradient.swapaxes(0, 1)).sum((0, 1)) / 2)
        found = np.array([*field.replicates(xyz_um[rows]), *vorticity, shear_rate])
        values[:, rows] = found[..., 0]
        errors[:, rows] = np.sqrt(np.mean((found[..., 1:] - found[..., :1]) ** 2, axis=2))
    columns = {f"{name}_{unit}": each for (name, unit), each in zip(SMOOTH_COLUMNS, values, strict=True)}
    columns |= {f"{name}_error_{unit}": each for (name, unit), each in zip(SMOOTH_COLUMNS, errors, strict=True)}
    return pd.DataFrame(columns)
