"""One page of figures."""

from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .report import FlowReport

COLOURS = {"x": "#0072b2", "y": "#d55e00", "z": "#009e73"}  # told apart with any colour vision
MOST_ARROWS = 20  # along each side


def draw(report: FlowReport) -> Figure:
    figure = Figure(figsize=(14, 8.5), layout="constrained")
    panels = figure.subplot_mosaic(
        [["summary", "profile", "above", "side"], ["summary", "msd", "speed", "count"]], width_ratios=[1.15, 1, 1, 1]
    )
    _summary(panels["summary"], report)
    _profile(panels["profile"], report)
    _field(panels["above"], report, "x", "y", "Field from above, mean over z")
    wide, over = ("y", "x") if abs(np.sin(np.radians(report.summary["direction_deg"].value))) > 0.71 else ("x", "y")
    _field(panels["side"], report, wide, "z", f"Field from the side, mean over {over}")
    _msd(panels["msd"], report)
    _series(panels["speed"], panels["count"], report)
    return figure


def _summary(axes: Axes, report: FlowReport) -> None:
    axes.set_axis_off()
    axes.set_title(f"Kind of flow: {report.kind}", loc="left", fontweight="bold")
    for row, (name, value) in enumerate(report.lines()):
        axes.text(0, 0.97 - 0.03 * row, name, fontsize=9)
        axes.text(0.97, 0.97 - 0.03 * row, value, ha="right", fontsize=9)
    notes = [*report.notes, "Errors and bars are one standard error."]
    axes.text(0, 0.42, "\n\n".join(fill(note, 48) for note in notes), va="top", fontsize=9)


def _profile(axes: Axes, report: FlowReport) -> None:
    unit, layers = report.time_unit, report.profile.dropna(subset="mean_z_um")
    z_um = layers["mean_z_um"]
    for axis, colour in COLOURS.items():
        velocity, error = layers[f"v{axis}_um_{unit}"], layers[f"v{axis}_error_um_{unit}"]
        axes.errorbar(velocity, z_um, xerr=error, fmt="o", ms=3, color=colour, label=f"v{axis}")
    fitted = layers[f"fitted_speed_um_{unit}"].to_numpy()
    if np.isfinite(fitted).any():
        axes.plot(fitted, z_um, "k", lw=1, label="fitted speed")
    if len(report.stuck):
        axes.plot(np.zeros(len(report.stuck)), report.stuck["z_um"], "x", color="grey", ms=4, label="stuck beads")
    axes.set(title="Profile across depth", xlabel=f"velocity (µm/{unit})", ylabel="z (µm)")
    axes.legend(fontsize=8)


def _field(axes: Axes, report: FlowReport, wide: str, high: str, title: str) -> None:
    unit, field = report.time_unit, report.field
    cells = dict(zip("xyz", report.cells, strict=True))
    summed = tuple(number for number, axis in enumerate("zyx") if axis not in (wide, high))

    def mean(name: str, weight: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(field[name].to_numpy()) * weight
        total, count = (each.reshape(report.cells[::-1]).sum(summed) for each in (values, weight))
        return total / np.where(count > 0, count, np.nan)

    steps = field["steps"].to_numpy()
    x, y = (mean(f"{axis}_um", np.ones(len(field))) for axis in (wide, high))
    velocity = {axis: mean(f"v{axis}_um_{unit}", steps) for axis in "xyz"}
    speed = np.linalg.norm(list(velocity.values()), axis=0)
    fastest = np.nanmax(speed) or 1.0
    mesh = axes.pcolormesh(x, y, speed, cmap="YlGnBu", vmin=0, vmax=fastest, alpha=0.55)
    axes.figure.colorbar(mesh, ax=axes, label=f"speed (µm/{unit})", location="bottom", shrink=0.9)
    some = np.s_[:: -(-cells[high] // MOST_ARROWS), :: -(-cells[wide] // MOST_ARROWS)]
    scale = 1.15 * fastest * max(x[some].shape[1], 6)
    axes.quiver(x[some], y[some], velocity[wide][some], velocity[high][some], pivot="middle", scale=scale, width=0.006)
    axes.set(title=title, xlabel=f"{wide} (µm)", ylabel=f"{high} (µm)")


def _msd(axes: Axes, report: FlowReport) -> None:
    unit, msd = report.time_unit, report.msd
    lag = msd[f"lag_{unit}"].to_numpy()
    for axis, colour in COLOURS.items():
        axes.errorbar(
            lag, msd[f"msd_{axis}_um2"], msd[f"msd_{axis}_error_um2"], fmt="o", ms=3, color=colour, label=axis
        )
    lag = np.append(0, lag)
    axes.plot(lag, 2 * report.summary[f"diffusion_um2_{unit}"].value * lag, "k", lw=1, label="2 D × lag")
    axes.set(title="MSD, flow taken out", xlabel=f"lag ({unit})", ylabel="mean squared displacement (µm²)")
    axes.legend(fontsize=8)


def _series(speed: Axes, count: Axes, report: FlowReport) -> None:
    unit, series = report.time_unit, report.series
    time, peak = series[f"time_{unit}"], series[f"peak_speed_um_{unit}"].to_numpy()
    for axis, colour in COLOURS.items():
        speed.plot(time, series[f"v{axis}_um_{unit}"], ".-", ms=3, lw=1, color=colour, label=f"mean v{axis}")
    if np.isfinite(peak).any():
        speed.plot(time, peak, "k.-", ms=3, lw=1, label="peak speed")
    speed.set(title="Velocity over time", xlabel=f"time ({unit})", ylabel=f"velocity (µm/{unit})")
    speed.legend(fontsize=8)
    concentration = series["concentration_per_ul"].to_numpy()
    count.plot(time, concentration, "k.-", ms=3, lw=1)
    count.set(title="Concentration over time", xlabel=f"time ({unit})", ylabel="particles per µL")
    count.set_ylim(0, 1.15 * concentration.max() or 1)
