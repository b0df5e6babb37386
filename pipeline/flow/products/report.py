"""The flow products as tables, and as a folder of files."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from ....recording import new_file, require_new, writing
from ....recording.exports import write_vtk_grid
from .channel import Kind
from .sums import Estimate

TABLES = ("field", "profile", "msd", "series", "stuck")


@dataclass(frozen=True)
class FlowReport:
    """Every name ends in its unit. A quantity that this flow does not have is NaN, and the notes say why."""

    kind: Kind
    summary: dict[str, Estimate]
    notes: list[str]
    field: pd.DataFrame
    profile: pd.DataFrame
    msd: pd.DataFrame
    series: pd.DataFrame
    stuck: pd.DataFrame
    cells: tuple[int, int, int]  # of the field, along x, y and z
    time_unit: str = "s"

    def per_frame(self) -> Self:
        """The same numbers, named for frames that have no times."""

        def renamed(name: str) -> str:
            return re.sub("_s$", "_frame", name)

        tables = {name: getattr(self, name).rename(columns=renamed) for name in TABLES}
        summary = {renamed(name): estimate for name, estimate in self.summary.items()}
        return replace(self, summary=summary, time_unit="frame", **tables)

    def lines(self) -> list[tuple[str, str]]:
        """The summary's names and values in words, each rounded to suit its error."""
        return [(name, _rounded(*estimate)) for name, estimate in self.summary.items() if np.isfinite(estimate.value)]

    def write(self, folder: Path) -> None:
        """Make `folder`, with the tables as CSV, the field as VTK, the notes, and a page of figures."""
        from .page import draw  # matplotlib is slow to import, and a live subscriber never needs it

        require_new(folder)
        with writing(folder):
            folder.mkdir()
        rows = [(name, *estimate) for name, estimate in self.summary.items()]
        tables = {"summary": pd.DataFrame(rows, columns=["quantity", "value", "standard_error"])}
        for name, table in (tables | {name: getattr(self, name) for name in TABLES}).items():
            with new_file(folder / f"{name}.csv") as draft:
                table.to_csv(draft, index=False)
        write_vtk_grid(folder / "field.vtk", self.field, self.cells)
        with new_file(folder / "notes.txt") as draft:
            draft.write_text("\n".join([f"Kind of flow: {self.kind}", *self.notes, ""]), encoding="utf-8")
        with new_file(folder / "flow.png") as draft:
            draw(self).savefig(draft, dpi=130)


def _rounded(value: float, error: float) -> str:
    if not error > 1e-9 * abs(value):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    digits = 1 - int(np.floor(np.log10(error)))
    return " ± ".join(f"{round(each, digits) + 0.0:,.{max(digits, 0)}f}" for each in (value, error))
