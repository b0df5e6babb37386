"""The flow products as a folder of files."""

from pathlib import Path

import pandas as pd

from ....recording import new_file
from ....recording.exports import write_vtk_grid
from ....rig import HoloflowError
from .results import FlowResults

ALWAYS_WRITTEN = ("field", "profile", "msd", "series", "stuck", "tracks")
FIGURE_FORMATS = ("svg", "pdf", "none")


def require_figure_format(name: str) -> None:
    """Refuse a format of figures that `FlowReport.write` does not have."""
    if name not in FIGURE_FORMATS:
        raise HoloflowError(f"Figures are written as {', '.join(FIGURE_FORMATS[:-1])} or none, not {name!r}")


class FlowReport(FlowResults):
    """The results of an analysis, as `FlowResults` describes them, which can be written to a folder."""

    def write(self, folder: str | Path, figures: str = "svg") -> None:
        """Make `folder`, with the tables as CSV, the field as VTK, notes and figures. It appears only when whole.

        Beside the page `flow.png`, each panel is a file of its own in the format `figures`: "svg", "pdf" or "none".
        """
        from .figures import save_figures  # matplotlib is slow to import, and a live subscriber never needs it

        require_figure_format(figures)
        rows = [(name, *estimate) for name, estimate in self.summary.items()]
        tables = {"summary": pd.DataFrame(rows, columns=["quantity", "value", "standard_error"])} | self.tables()
        notes = [f"Kind of flow: {self.kind}", f"Cross-section: {self.channel}", *self.notes, ""]
        with new_file(Path(folder)) as draft:
            draft.mkdir()
            for name, table in tables.items():
                if len(table) or name in ALWAYS_WRITTEN:
                    _write_csv(draft / f"{name}.csv", table)
            write_vtk_grid(draft / "field.vtk", self.field, self.cells)
            (draft / "notes.txt").write_text("\n".join(notes), encoding="utf-8")
            save_figures(self, draft, figures)


def _write_csv(path: Path, table: pd.DataFrame) -> None:
    """Arrow writes numbers ten times as fast as pandas, which matters for millions of tracks."""
    import pyarrow as pa
    from pyarrow import csv

    with path.open("wb") as file:
        file.write(f"{','.join(table.columns)}\n".encode())
        options = csv.WriteOptions(include_header=False, quoting_style="none")  # pyright: ignore[reportPrivateImportUsage]
        csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), file, options)  # pyright: ignore[reportPrivateImportUsage]
