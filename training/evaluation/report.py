"""The tables and figures of an evaluation."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from ..output import write_figure, write_table
from .networks import TRAINED
from .scores import COUNTS, summed

KEYS = ["network", "method", "series", "value"]


def write_report(folder: Path, results: Iterable[Sequence[pd.DataFrame]]) -> pd.DataFrame:
    """Write the results of `evaluate`, and return the Jaccard index by network, method and density."""
    depth, gate = (pd.concat(tables, ignore_index=True) for tables in zip(*results, strict=True))
    scores = summed(depth, KEYS)
    write_table(folder / "scores.csv", scores)
    write_table(folder / "depth.csv", depth.reindex(columns=[*KEYS, "z_um", *COUNTS, "jaccard"]))
    write_table(folder / "gate.csv", gate)

    trained, unseen = scores.query("series == @TRAINED"), scores.query("series != @TRAINED")
    write_figure(
        folder / "density.png",
        curves(trained.assign(beads=trained["value"]), "beads", "jaccard", "method", ["network"]),
    )
    layers = depth.query("series == @TRAINED").assign(beads=depth["value"].map("{:g} beads".format))
    write_figure(folder / "depth.png", curves(layers, "z_um", "jaccard", "beads", ["network"], "method"))
    if len(unseen):
        write_figure(folder / "unseen.png", curves(unseen, "value", "jaccard", "series", ["network", "method"]))
    if len(gate := gate.query("weight < 1").replace({"series": {"unseen beads": TRAINED}})):
        write_figure(folder / "gate.png", curves(gate, "value", "weight", "series", ["expert"], "network"))
    return (
        trained.pivot_table("jaccard", ["method", "network"], "value").rename(columns=int).rename_axis(columns=TRAINED)
    )


def write_embedding(folder: Path, places: pd.DataFrame) -> None:
    """Write the table that `embed_patches` gives, and its figure."""
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.subplots()
    for beads, rows in places.groupby("beads"):
        axes.plot(rows["umap_1"], rows["umap_2"], ".", label=f"{beads} beads")
    axes.set(title="UMAP of hologram patches", xticks=[], yticks=[])
    axes.legend()
    write_table(folder / "umap.csv", places)
    write_figure(folder / "umap.png", figure)


def curves(table: pd.DataFrame, x: str, y: str, across: str, lines: list[str], down: str | None = None) -> Figure:
    """Draw a grid of panels, with a column for each value of `across` and a row for each of `down`."""
    columns, rows = list(table[across].unique()), list(table[down].unique()) if down else [None]
    figure = Figure(figsize=(3.4 * len(columns) + 2.4, 3 * len(rows)), layout="constrained")
    panels, handles = figure.subplots(len(rows), len(columns), squeeze=False), {}
    for colour, (_, line) in enumerate(table.sort_values(x).groupby(lines)):
        for _, part in line.groupby([across, down] if down else across):
            first = part.iloc[0]
            axes = panels[rows.index(first[down]) if down else 0, columns.index(first[across])]
            label = ", ".join(f"expert {first[key]}" if key == "expert" else first[key] for key in lines)
            (handles[label.replace("$", r"\$")],) = axes.plot(part[x], part[y], "o-", ms=3, color=f"C{colour}")
            title = f"{first[across]}, {first[down]}" if down else first[across]
            axes.set(xlabel=first[across] if x == "value" else x, ylabel=y, ylim=(0, 1.02))
            axes.set_title(title, fontsize=10, parse_math=False)
    figure.legend(handles.values(), handles.keys(), loc="outside right upper")
    return figure
