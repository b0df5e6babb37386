"""The health figures for a terminal."""

from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ..rig.records.stream import printable
from .health import Figure, Health

STYLES = {"good": "", "doubt": "yellow", "alarm": "bold white on red"}
ACROSS = 3  # figures, which fit 80 columns


def _text(figure: Figure) -> Text:
    return Text(printable(figure.text), STYLES[figure.level])


def panel(health: Health) -> Panel:
    cells = [cell for name, figure in health.figures().items() for cell in (Text(name, "dim"), _text(figure))]
    grid = Table.grid(padding=(0, 2))
    for _ in range(2 * ACROSS):
        grid.add_column(min_width=9)
    for start in range(0, len(cells), 2 * ACROSS):
        grid.add_row(*cells[start : start + 2 * ACROSS])
    notes = [_text(Figure(health.found.note, "doubt"))] if health.found and health.found.note else []
    return Panel(Group(_text(health.verdict()), grid, *notes), title="holoflow", title_align="left")


def line(health: Health) -> str:
    """The same, for a log file."""
    figures = ", ".join(f"{name.lower()} {figure.text}" for name, figure in health.figures().items())
    return printable(f"{health.verdict().text} ({figures}) {health.found.note if health.found else ''}").strip()
