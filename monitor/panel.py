"""The health figures for a terminal."""

from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from ..rig import printable
from .health import Health, Reading

STYLES = {"good": "", "doubt": "yellow", "alarm": "bold white on red"}
ACROSS = 3  # figures, which fit 80 columns


def _text(figure: Reading) -> Text:
    return Text(printable(figure.text), STYLES[figure.level])


def panel(health: Health) -> Panel:
    """Return the verdict, the figures and any doubts as a Rich panel."""
    cells = [cell for name, figure in health.figures().items() for cell in (Text(name, "dim"), _text(figure))]
    grid = Table.grid(padding=(0, 2))
    for _ in range(2 * ACROSS):
        grid.add_column(min_width=9)
    for start in range(0, len(cells), 2 * ACROSS):
        grid.add_row(*cells[start : start + 2 * ACROSS])
    notes = [_text(note)] if (note := health.note()).level != "good" else []
    heading = Text("  ").join([_text(health.verdict()), _text(Reading(health.recording()))])
    return Panel(Group(heading, grid, *notes), title="holoflow", title_align="left")


def line(health: Health) -> str:
    """Return the same as one line, for output that goes to a file."""
    figures = ", ".join(f"{name.lower()} {figure.text}" for name, figure in health.figures().items())
    sentences = [
        text if text.endswith((".", "…")) else f"{text}."
        for text in (health.verdict().text, health.recording())
        if text
    ]
    note = health.note()
    return printable(f"{' '.join(sentences)} ({figures}) {note.text if note.level != 'good' else ''}").strip()
