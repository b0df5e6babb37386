"""The study's figures, drawn from its tables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...calibration import BLUE, ORANGE, PANEL_INCHES
from .correlation import CorrelationCurve
from .presets import DiffuserSetup

SHIFT = "shift of the diffuser (µm)"
PICTURE_INCHES = 0.8
LABELS = {
    "ballistic": lambda share: f"η = {share:g}",
    "regions": lambda count: f"{count} region" + "s" * int(count > 1),
    "camera_distance_um": lambda um: f"camera at {um / 1000:g} mm",
}


def correlations(table: pd.DataFrame, setup: DiffuserSetup) -> Figure:
    """Draw the speckle's correlation against the shift, beside theory."""
    panels = {"By ballistic share": (_where(table, camera_distance_um=setup.layout.camera_distance_um), "ballistic")}
    for share in sorted({min(setup.ballistic_shares), setup.distance_share}) if setup.distances_um else ():
        panels[f"By distance, η = {share:g}"] = (_where(table, ballistic=share), "camera_distance_um")
    figure, row = _row(len(panels))
    for axes, (title, (rows, varied)) in zip(row, panels.items(), strict=True):
        for label, colour, curve in _series(rows, varied):
            axes.plot(curve["shift_um"], curve["correlation"], "o", ms=3, color=colour, label=label)
            axes.plot(curve["shift_um"], curve["theory"], lw=1, color=colour)
        _against_shift(axes, f"{title}; lines are theory", "speckle correlation", rows["shift_um"])
    return figure


def scores(table: pd.DataFrame, setup: DiffuserSetup) -> Figure:
    """Draw each network's score against the shift."""
    least, usual = min(setup.ballistic_shares), _where(table, camera_distance_um=setup.layout.camera_distance_um)
    panels = {
        f"Simulation I, η = {least:g}": (_where(usual, ballistic=least), "regions"),
        "Simulation II, one region": (_where(usual, regions=1), "ballistic"),
    }
    if setup.distances_um:
        rows = _where(table, ballistic=setup.distance_share, regions=1)
        panels[f"By distance, η = {setup.distance_share:g}"] = (rows, "camera_distance_um")
    figure, row = _row(len(panels))
    for axes, (title, (rows, varied)) in zip(row, panels.items(), strict=True):
        for label, colour, curve in _series(rows, varied):
            shift_um, error = curve["shift_um"], curve["pearson_error"]
            axes.errorbar(shift_um, curve["pearson"], error, fmt="o-", ms=3, lw=1, color=colour, label=label)
        _guess(axes, table)
        _against_shift(axes, title, "Pearson correlation with the object", rows["shift_um"])
    return figure


def localiser(frames: pd.DataFrame, pooled: pd.DataFrame) -> Figure:
    """Draw the localiser's Jaccard index against the ballistic share."""
    figure, row = _row(2)
    titles = {"none": "No background", "given": "A background through the diffuser"}
    for axes, (background, title) in zip(row, titles.items(), strict=True):
        rows = _where(frames, background=background)
        noted = rows["note"].notna()
        for which, style, colour, label in ((~noted, "o", BLUE, "silent"), (noted, "x", ORANGE, "with a note")):
            axes.plot(rows["ballistic"][which], rows["jaccard"][which], style, ms=4, color=colour, label=label)
        curve = _where(pooled, background=background)
        axes.plot(curve["ballistic"], curve["jaccard"], "k", lw=1, label="all frames")
        axes.set(title=title, xlabel="ballistic share η", ylabel="Jaccard index")
        axes.legend(fontsize=8)
    return figure


def examples(rows: dict[str, dict[str, np.ndarray]]) -> Figure:
    """Draw the speckles and reconstructions that `ReconstructionTask.learn` gives, beside their objects."""
    first = next(iter(rows.values()))
    objects = next(iter(first.values()))[0]
    headings = [f"{kind}\n{name}".strip() for name in first for kind in ("speckle", "network")]
    shape = (len(rows), len(objects) * (1 + len(headings)))
    figure = Figure(figsize=(PICTURE_INCHES * shape[1] + 1.5, PICTURE_INCHES * shape[0] + 0.5), layout="constrained")
    grid = figure.subplots(*shape, squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, (title, stacks) in zip(grid, rows.items(), strict=True):
        columns = np.concatenate([objects[None], *(stack[1:] for stack in stacks.values())]).swapaxes(0, 1)
        for axes, picture in zip(row, np.concatenate(columns), strict=True):
            axes.imshow(picture, cmap="gray")
        row[0].set_ylabel(title[-20:], rotation=0, ha="right", va="center", fontsize=9)
    for axes, heading in zip(grid[0], ["object", *headings] * len(objects), strict=True):
        axes.set_title(heading, fontsize=7)
    return figure


def recorded_correlation(curve: CorrelationCurve) -> Figure:
    """Draw a measured curve, with its plateau and half of its width."""
    figure, (axes,) = _row(1)
    axes.plot(curve.shift_um, curve.correlation, "o-", ms=3, lw=1, color=BLUE)
    axes.axhline(curve.plateau, color="k", lw=1, label=f"plateau {curve.plateau:.3f}")
    axes.axvline(curve.width_um / 2, color=ORANGE, lw=1, label=f"half of the width, {curve.width_um:.3g} µm")
    _against_shift(axes, "Recorded series", "speckle correlation", curve.shift_um)
    return figure


def recorded_scores(table: pd.DataFrame) -> Figure:
    """Draw the score on each set of recorded speckles."""
    figure, (axes,) = _row(1)
    for trained_on, colour, label in ((True, BLUE, "trained on"), (False, ORANGE, "unseen")):
        rows = _where(table, trained_on=trained_on)
        axes.errorbar(rows.index, rows["pearson"], rows["pearson_error"], fmt="o", ms=4, color=colour, label=label)
    _guess(axes, table)
    axes.set_xticks(table.index, [str(name)[-20:] for name in table["speckles"]], rotation=30, ha="right", fontsize=8)
    axes.set(title="Recorded pairs", ylabel="Pearson correlation with the object")
    axes.legend(fontsize=8)
    return figure


def _row(panels: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(PANEL_INCHES[0] * panels, PANEL_INCHES[1]), layout="constrained")
    return figure, list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])


def _where(table: Any, **values: object) -> pd.DataFrame:
    return table[(table[list(values)] == list(values.values())).all(axis=1)]


def _series(table: pd.DataFrame, varied: str) -> list[tuple[str, Any, pd.DataFrame]]:
    """A label, a colour and the rows for each value of one column."""
    groups = list(table.groupby(varied))
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(groups)))
    return [(LABELS[varied](value), colour, rows) for (value, rows), colour in zip(groups, colours, strict=True)]


def _guess(axes: Axes, table: pd.DataFrame) -> None:
    axes.axhline(table["mean_object_pearson"].iloc[0], color="k", lw=1, ls="--", label="guessing the mean object")


def _against_shift(axes: Axes, title: str, quantity: str, shift_um: Any) -> None:
    """The shifts span decades, and start at 0."""
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(min(shift_um[shift_um > 0], default=1)) + 0.5))
    axes.set(title=title, xlabel=SHIFT, ylabel=quantity, xlim=(0, None))
    axes.legend(fontsize=8)
