"""The flow products as a summary and tables."""

import re
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from ...measures import with_error
from .statistics import Estimate

# The summary's quantities in order: their names, the words for them, and their units.
QUANTITIES = {
    "direction_deg": ("Direction", "°"),
    "peak_speed_um_s": ("Peak speed", "µm/s"),
    "flow_rate_um2_s": ("Flow rate per width", "µm²/s"),
    "flow_rate_ul_min": ("Flow rate", "µL/min"),
    "wall_shear_rate_per_s": ("Wall shear rate", "1/s"),
    "near_wall_z_um": ("Near wall", "µm"),
    "far_wall_z_um": ("Far wall", "µm"),
    "channel_width_um": ("Channel width", "µm"),
    "section_area_um2": ("Cross-section", "µm²"),
    "slip_length_um": ("Slip length", "µm"),
    "power_law_index": ("Power-law index", ""),
    "frequency_hz": ("Frequency", "Hz"),
    **{f"mean_v{axis}_um_s": (f"Mean velocity in {axis}", "µm/s") for axis in "xyz"},
    "mean_speed_um_s": ("Mean speed", "µm/s"),
    "diffusion_um2_s": ("Diffusion coefficient", "µm²/s"),
    "swimming_share": ("Share that swims", ""),
    "swimming_speed_um_s": ("Swimming speed", "µm/s"),
    "tumble_rate_per_s": ("Tumble rate", "1/s"),
    "mean_diameter_um": ("Mean diameter", "µm"),
    "diameter_spread_um": ("Spread of diameters", "µm"),
    "sauter_diameter_um": ("Sauter mean diameter", "µm"),
    "concentration_per_ul": ("Concentration", "1/µL"),
    "particles": ("Particles in a frame", ""),
    "wetted_volume_ul": ("Wetted volume", "µL"),
    "filled_z_min_um": ("Least depth filled", "µm"),
    "filled_z_max_um": ("Greatest depth filled", "µm"),
    "stuck_beads": ("Stuck beads", ""),
    "frames": ("Frames", ""),
    "steps": ("Steps", ""),
}


def complete_summary(found: dict[str, Estimate]) -> dict[str, Estimate]:
    """Return every quantity in order, with NaN for those that were not found."""
    return {name: found.get(name, Estimate()) for name in QUANTITIES}


def per_frame_name(name: str) -> str:
    """Return the name that a quantity or column has where the frames have no times."""
    return re.sub("_s(2?)$", r"_frame\1", name).replace("_hz", "_per_frame").replace("_ul_min", "_ul_frame")


@dataclass(frozen=True)
class FlowResults:
    """The results of an analysis. Every name ends in its unit.

    A quantity that this flow does not have is NaN, a table that it does not have is empty, and the notes say why.
    """

    kind: str
    summary: dict[str, Estimate]
    notes: list[str]
    field: pd.DataFrame
    profile: pd.DataFrame
    msd: pd.DataFrame
    series: pd.DataFrame
    stuck: pd.DataFrame
    cells: tuple[int, int, int]  # of the field, along x, y and z
    channel: str  # the shape of the cross-section: "slot", "pipe", "rectangle" or "other"
    section: pd.DataFrame
    series_profiles: pd.DataFrame
    phase: pd.DataFrame
    phase_profiles: pd.DataFrame
    tracks: pd.DataFrame
    paths: pd.DataFrame
    speeds: pd.DataFrame
    sizes: pd.DataFrame
    kinds: pd.DataFrame
    time_unit: str = "s"

    def tables(self) -> dict[str, pd.DataFrame]:
        """Return all the tables by name."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.type is pd.DataFrame}

    def per_frame(self) -> Self:
        """Return the same results, named for frames that have no times."""

        def factor(name: str) -> float:
            return 1 / 60 if name.endswith("_ul_min") else 1

        def converted(table: pd.DataFrame) -> pd.DataFrame:
            flow_rates = {name: table[name] * factor(name) for name in table if factor(name) != 1}
            return table.assign(**flow_rates).rename(columns=per_frame_name)

        tables = {name: converted(table) for name, table in self.tables().items()}
        summary = {
            per_frame_name(name): Estimate(value * factor(name), error * factor(name))
            for name, (value, error) in self.summary.items()
        }
        return replace(self, summary=summary, time_unit="frame", **tables)

    def lines(self) -> list[tuple[str, str]]:
        """Return the summary's names and values as text, each rounded to suit its error."""
        return [(name, with_error(*each)) for name, each in self.summary.items() if np.isfinite(each.value)]
