"""Tables and figures in a folder of results."""

from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from ..recording import write_atomically

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def write_table(path: Path, table: "pd.DataFrame") -> None:
    """Write or replace a CSV file in one step."""
    write_atomically(path, table.to_csv(index=False).encode())


def write_figure(path: Path, figure: "Figure") -> None:
    """Write or replace a PNG file in one step."""
    figure.savefig(picture := BytesIO(), format="png", dpi=100)
    write_atomically(path, picture.getvalue())
