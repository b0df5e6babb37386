"""The mean velocity in each cell of a grid: the distance that steps centred there covered, over the time they took."""

import numpy as np
import pandas as pd

from .blocks import Steps
from .sums import BinnedRatio


class VelocityGrid:
    def __init__(self, bounds_um: np.ndarray, cells: tuple[int, int, int]) -> None:
        self.cells, self._corner_um = cells, bounds_um[:, 0]
        self._size_um = np.ptp(bounds_um, axis=1) / cells
        self._means = BinnedRatio(int(np.prod(cells)), 4)

    def add(self, steps: Steps) -> None:
        place = ((steps.midpoint_um - self._corner_um) / self._size_um).astype(int)
        cell = np.asarray(np.ravel_multi_index(tuple(place.T), self.cells, mode="clip", order="F"))
        values = np.column_stack([steps.shift_um, steps.midpoint_um[:, 2] * steps.duration])
        self._means.add(cell, steps.track, values, steps.duration)

    def table(self) -> pd.DataFrame:
        """One row for each cell, with x changing fastest."""
        place = np.unravel_index(np.arange(np.prod(self.cells)), self.cells, order="F")
        centre_um = self._corner_um + (np.column_stack(place) + 0.5) * self._size_um
        mean, error = self._means.ratios()
        columns = {f"{axis}_um": centre_um[:, number] for number, axis in enumerate("xyz")}
        columns |= {"mean_z_um": mean[:, 3], "steps": self._means.samples, "visits": self._means.clusters}
        columns |= {f"v{axis}_um_s": mean[:, number] for number, axis in enumerate("xyz")}
        columns |= {f"v{axis}_error_um_s": error[:, number] for number, axis in enumerate("xyz")}
        return pd.DataFrame(columns)
