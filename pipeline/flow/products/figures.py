"""The figures: one page with all the panels that a flow has, and each panel as a file of its own."""

from collections.abc import Callable
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .results import QUANTITIES, FlowResults, per_frame_name

COLOURS = {"x": "#0072b2", "y": "#d55e00", "z": "#009e73"}  # told apart with any colour vision
STYLE = {"svg.fonttype": "none", "pdf.fonttype": 42, "font.size": 9, "legend.fontsize": 8, "axes.titlesize": 10}
PANEL_INCHES = (3.6, 3.2)
COLOUR_BAR = (1.04, 0, 0.05, 1)
MOST_ARROWS = 20  # along each side
MOST_NOTES = 8

Panel = Callable[[Axes, FlowResults], None]


def save_figures(report: FlowResults, folder: Path, file_format: str) -> None:
    """Write `flow.png`, and unless `file_format` is "none", each panel into the folder `figures`."""
    panels = _panels(report)
    with rc_context(STYLE):  # pyright: ignore[reportArgumentType]
        rows, columns = 3, -(-len(panels) // 3)
        page = Figure(figsize=(4.2 * (1 + columns), 9.6), layout="constrained")
        text, plots = page.subfigures(1, 2, width_ratios=[1, columns])  # pyright: ignore[reportGeneralTypeIssues]
        _summary(text, report)
        for number, panel in enumerate(panels.values(), 1):
            panel(plots.add_subplot(rows, columns, number), report)
        page.savefig(folder / "flow.png", dpi=110)
        for name, panel in panels.items() if file_format != "none" else ():
            (folder / "figures").mkdir(exist_ok=True)
            figure = Figure(figsize=PANEL_INCHES)
            axes = figure.add_axes((0.2, 0.15, 0.7, 0.75))
            panel(axes, report)
            axes.set_title("")  # a paper has captions
            figure.savefig(folder / "figures" / f"{name}.{file_format}", bbox_inches="tight")


def _panels(report: FlowResults) -> dict[str, Panel]:
    has_steps = report.summary["steps"].value > 0
    has_flow = has_steps and report.kind != "swimming"
    panels = {
        "profile": (_layers if report.channel == "slot" or report.section.empty else _centre_line, has_flow),
        "section": (_section, len(report.section)),
        "field-from-above": (lambda axes, report: _field(axes, report, from_above=True), has_flow),
        "field-from-the-side": (lambda axes, report: _field(axes, report, from_above=False), has_flow),
        "phase": (_phase, len(report.phase_profiles)),
        "speeds": (_speeds, len(report.speeds) and report.kind in ("swimming", "mixed")),
        "msd": (_msd, len(report.msd)),
        "velocity-over-time": (_velocity_series, has_steps),
        "concentration-over-time": (_concentration_series, True),
        "sizes": (_sizes, len(report.sizes)),
    }
    return {name: panel for name, (panel, is_there) in panels.items() if is_there}


def _column(report: FlowResults, table: pd.DataFrame, name: str) -> np.ndarray:
    return table[name if report.time_unit == "s" else per_frame_name(name)].to_numpy()


def _summary(figure: Figure, report: FlowResults) -> None:
    figure.text(0.05, 0.975, f"Flow: {report.kind}. Cross-section: {report.channel}.", fontweight="bold", va="top")
    words, lines = dict(zip(report.summary, QUANTITIES.values(), strict=True)), report.lines()
    names, values = [], []
    for name, value in lines:
        label, unit = words[name]
        if report.time_unit == "frame":
            unit = unit.replace("/s", "/frame").replace("/min", "/frame").replace("Hz", "1/frame")
        names.append(f"{label} ({unit})" if unit else label)
        values.append(value)
    notes = [*report.notes[:MOST_NOTES], "Errors and bars are one standard error."]
    notes += ["There is more in notes.txt."] if len(report.notes) > MOST_NOTES else []
    text = "\n".join([*names, "", *(fill(note, 60) for note in notes)])
    figure.text(0.05, 0.94, text, va="top", fontsize=8.5, linespacing=1.35, parse_math=False)
    figure.text(0.95, 0.94, "\n".join(values), va="top", ha="right", fontsize=8.5, linespacing=1.35)


def _layers(axes: Axes, report: FlowResults) -> None:
    layers = report.profile.dropna(subset="mean_z_um")
    z_um, fitted = layers["mean_z_um"], _column(report, layers, "fitted_speed_um_s")
    names = (
        {"speed": "along the channel"} if np.isfinite(fitted).any() else {f"v{axis}": f"in {axis}" for axis in "xyz"}
    )
    for (name, label), colour in zip(names.items(), COLOURS.values(), strict=False):
        velocity, error = (_column(report, layers, f"{name}{kind}_um_s") for kind in ("", "_error"))
        axes.errorbar(velocity, z_um, xerr=error, fmt="o", ms=3, color=colour, label=label)
    if np.isfinite(fitted).any():
        axes.plot(fitted, z_um, "k", lw=1, label="fit")
    for wall in ("near", "far"):
        axes.axhline(report.summary[f"{wall}_wall_z_um"].value, color="grey", lw=1)
    if len(report.stuck):
        axes.plot(np.zeros(len(report.stuck)), report.stuck["z_um"], "x", color="grey", ms=4, label="stuck beads")
    axes.set(title="Mean of each layer", xlabel=f"Velocity (µm/{report.time_unit})", ylabel="Depth z (µm)")
    axes.legend()


def _centre_line(axes: Axes, report: FlowResults) -> None:
    line = pd.DataFrame(report.section[abs(report.section["across_um"]) == abs(report.section["across_um"]).min()])
    speed, error, fitted = (_column(report, line, f"{name}_um_s") for name in ("speed", "speed_error", "fitted_speed"))
    axes.errorbar(speed, line["z_um"], xerr=error, fmt="o", ms=3, color=COLOURS["x"], label="no shape assumed")
    axes.plot(fitted, line["z_um"], "k", lw=1, label="fit")
    axes.set(title="Profile through the centre", xlabel=f"Velocity (µm/{report.time_unit})", ylabel="Depth z (µm)")
    axes.legend()


def _section(axes: Axes, report: FlowResults) -> None:
    side = round(np.sqrt(len(report.section)))
    across_um, z_um, speed = (
        _column(report, report.section, name).reshape(side, side) for name in ("across_um", "z_um", "speed_um_s")
    )
    low = min(np.nanmin(speed), 0)
    mesh = axes.pcolormesh(across_um, z_um, speed, cmap="viridis", vmin=low, rasterized=True)
    axes.figure.colorbar(mesh, axes.inset_axes(COLOUR_BAR), label=f"Speed along the channel (µm/{report.time_unit})")
    axes.set(title="Cross-section, no shape assumed", xlabel="Across the channel (µm)", ylabel="Depth z (µm)")
    _keep_shape(axes, across_um, z_um)


def _field(axes: Axes, report: FlowResults, from_above: bool) -> None:
    runs_along_y = abs(np.sin(np.radians(report.summary["direction_deg"].value))) > 0.71
    wide, high, over = "xyz" if from_above else "yzx" if runs_along_y else "xzy"

    def mean(name: str) -> np.ndarray:
        values = _column(report, report.field, name).reshape(report.cells[::-1])
        count = np.isfinite(values).sum("zyx".index(over))
        return np.nansum(values, "zyx".index(over)) / np.where(count > 0, count, np.nan)

    x, y, velocity = mean(f"{wide}_um"), mean(f"{high}_um"), {axis: mean(f"v{axis}_um_s") for axis in "xyz"}
    speed = np.linalg.norm(list(velocity.values()), axis=0)
    # Arrows that are only noise stay short.
    fastest = max(np.nan_to_num(speed).max(), 5 * np.nan_to_num(mean(f"v{wide}_error_um_s")).max()) or 1.0
    mesh = axes.pcolormesh(x, y, speed, cmap="YlGnBu", vmin=0, vmax=fastest, alpha=0.6, rasterized=True)
    axes.figure.colorbar(mesh, axes.inset_axes(COLOUR_BAR), label=f"Speed (µm/{report.time_unit})")
    some = np.s_[:: -(-x.shape[0] // MOST_ARROWS), :: -(-x.shape[1] // MOST_ARROWS)]
    scale = 1.15 * fastest * max(x[some].shape[1], 6)
    arrows = x[some], y[some], velocity[wide][some], velocity[high][some]
    axes.quiver(*arrows, angles="xy", pivot="middle", scale=scale, width=0.006)
    labels = [f"{'Depth ' if axis == 'z' else ''}{axis} (µm)" for axis in (wide, high)]
    axes.set(
        title=f"Field from {'above' if from_above else 'the side'}, mean over {over}",
        xlabel=labels[0],
        ylabel=labels[1],
    )
    if from_above:
        axes.invert_yaxis()  # as in the camera's picture and the monitor
        _keep_shape(axes, x, y)


def _keep_shape(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    if np.ptp(y) / 4 < np.ptp(x) < 4 * np.ptp(y):
        axes.set_aspect("equal")


def _phase(axes: Axes, report: FlowResults) -> None:
    for phase_deg in range(0, 360, 45):
        profile = pd.DataFrame(report.phase_profiles[report.phase_profiles["phase_deg"] == phase_deg])
        colour = colormaps["twilight_shifted"](0.03 + phase_deg / 400)
        axes.plot(_column(report, profile, "speed_um_s"), profile["z_um"], color=colour, lw=1.3, label=f"{phase_deg}°")
    axes.set(
        title="Profile through the centre, by phase", xlabel=f"Velocity (µm/{report.time_unit})", ylabel="Depth z (µm)"
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)


def _msd(axes: Axes, report: FlowResults) -> None:
    lag = _column(report, report.msd, "lag_s")
    for axis, colour in COLOURS.items():
        value, error = report.msd[f"msd_{axis}_um2"], report.msd[f"msd_{axis}_error_um2"]
        axes.errorbar(lag, value.where(~(error > value / 2)), error, fmt="o", ms=3, color=colour, label=axis)
    diffusion = report.summary[f"diffusion_um2_{report.time_unit}"].value
    if diffusion > 0:
        axes.plot(lag, 2 * diffusion * lag, "k", lw=1, label="2 D × lag")
    if (report.msd.filter(regex="msd_._um2") > 0).all(axis=None):
        axes.loglog()
    axes.set(title="MSD, flow taken out", xlabel=f"Lag ({report.time_unit})", ylabel="Mean squared displacement (µm²)")
    axes.legend()


def _velocity_series(axes: Axes, report: FlowResults) -> None:
    unit, time = report.time_unit, _column(report, report.series, "time_s")
    for axis, colour in COLOURS.items():
        axes.plot(
            time,
            _column(report, report.series, f"v{axis}_um_s"),
            ".-",
            ms=3,
            lw=1,
            color=colour,
            label=f"mean in {axis}",
        )
    if np.isfinite(peak := _column(report, report.series, "peak_speed_um_s")).any():
        axes.plot(time, peak, "k.-", ms=3, lw=1, label="peak")
    axes.set(title="Velocity over time", xlabel=f"Time ({unit})", ylabel=f"Velocity (µm/{unit})")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)


def _concentration_series(axes: Axes, report: FlowResults) -> None:
    concentration = report.series["concentration_per_ul"].to_numpy()
    axes.plot(_column(report, report.series, "time_s"), concentration, "k.-", ms=3, lw=1)
    axes.set(title="Concentration over time", xlabel=f"Time ({report.time_unit})", ylabel="Concentration (1/µL)")
    axes.set_ylim(0, 1.15 * np.nan_to_num(concentration).max() or 1)


def _speeds(axes: Axes, report: FlowResults) -> None:
    _histogram(axes, report.speeds)
    words = "Swimming speed" if report.kind == "swimming" else "Speed"
    axes.set(title="Speeds of the tracks", xlabel=f"{words} (µm/{report.time_unit})")


def _sizes(axes: Axes, report: FlowResults) -> None:
    edges_um = _histogram(axes, report.sizes)
    axes.set(title="Sizes", xlabel="Diameter (µm)", xscale="log" if edges_um[-1] > 10 * edges_um[0] else "linear")


def _histogram(axes: Axes, table: pd.DataFrame) -> np.ndarray:
    edges = np.append(table.iloc[:, 0], table.iloc[-1, 1])
    axes.stairs(100 * table["share"], edges, fill=True, color=COLOURS["x"])
    axes.set_ylabel("Share of the particles (%)")
    return edges
