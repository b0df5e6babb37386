"""A parallel flow as tables: across depth, over the cross-section, in time and by phase."""

import numpy as np
import pandas as pd

from ..statistics import Estimate
from ..steps import Steps
from .description import ChannelFlow
from .unsteady import profile_series

SECTION_POINTS = 41  # along each side
PROFILE_DEPTHS = 21
MOST_PROFILES = 4096
PHASES = 16
SERIES_COLUMNS = [
    f"{name}{error}_{unit}"
    for name, unit in (
        ("peak_speed", "um_s"),
        ("flow_rate", "um2_s"),
        ("flow_rate", "ul_min"),
        ("wall_shear_rate", "per_s"),
    )
    for error in ("", "_error")
]


def with_speeds(layers: pd.DataFrame, flow: ChannelFlow, steps: Steps, layer: np.ndarray) -> pd.DataFrame:
    """Add to the layers their speed along the channel, and the profile's mean over the steps in each."""
    layers = layers.assign(speed_um_s=np.nan, speed_error_um_s=np.nan, fitted_speed_um_s=np.nan)
    if speed := flow.mean_speed:
        along = flow.axis.directions[0]
        layers["speed_um_s"] = layers[[f"v{axis}_um_s" for axis in "xyz"]].to_numpy() @ along
        layers["speed_error_um_s"] = layers[[f"v{axis}_error_um_s" for axis in "xyz"]].to_numpy() @ abs(along)
        fitted = pd.Series(speed(flow.axis.local(steps.midpoint_um)[:, 1:]))
        layers["fitted_speed_um_s"] = fitted.groupby(layer).mean()
    return layers


def section_table(flow: ChannelFlow) -> pd.DataFrame:
    """Return the spline's speed and the chosen profile's on a grid over the section, row by row of depth."""
    columns = ["across_um", "z_um", "speed_um_s", "speed_error_um_s", "fitted_speed_um_s"]
    if not (flow.spline and flow.profile):
        return pd.DataFrame(columns=columns, dtype=float)
    section = flow.sections[0]
    ends_um = zip(section.corners_um.min(0), section.corners_um.max(0), strict=True)
    axes_um = [np.linspace(low, high, 2 * SECTION_POINTS + 1)[1::2] for low, high in ends_um]
    points_um = np.dstack(np.meshgrid(*axes_um)).reshape(-1, 2)
    speeds = np.column_stack([*flow.spline.at(points_um), flow.profile.speeds[0](points_um)])
    speeds[section.gauge(points_um) > 1] = np.nan
    return pd.DataFrame(np.hstack([points_um - [section.centre_um[0], 0], speeds]), columns=columns)


def grouped_profiles(
    flow: ChannelFlow, steps: Steps, group: np.ndarray, labels: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fit each group of steps its own profile. Return a row for each label, and the profiles through the centre."""
    if not (speed := flow.mean_speed):
        empty = pd.DataFrame(np.nan, range(len(labels)), SERIES_COLUMNS)
        return empty, pd.DataFrame(columns=[labels.name, "z_um", "speed_um_s"], dtype=float)
    section, series = flow.sections[0], profile_series(flow.axis.local_steps(steps), group, len(labels), speed)
    table = series.table(section).reindex(columns=SERIES_COLUMNS)
    if flow.kind == "uniform":
        table[["wall_shear_rate_per_s", "wall_shear_rate_error_per_s"]] = np.nan
    (near_um, far_um), some = section.chord(1)[0], slice(None, None, -(-len(labels) // MOST_PROFILES))
    depths_um = np.linspace(near_um, far_um, PROFILE_DEPTHS)
    speeds = series.speeds(np.column_stack([np.full(PROFILE_DEPTHS, section.centre_um[0]), depths_um]))[some]
    profiles = {
        labels.name: np.repeat(labels.to_numpy()[some], PROFILE_DEPTHS),
        "z_um": np.tile(depths_um, len(speeds)),
    }
    return table, pd.DataFrame(profiles | {"speed_um_s": speeds.ravel()})


def phase_tables(flow: ChannelFlow, steps: Steps) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Estimate]]:
    """Average a periodic flow by phase. Return its quantities, its profiles, and its entries of the summary."""
    if not flow.cycle:
        return pd.DataFrame(), pd.DataFrame(), {}
    steps = steps.where(~steps.bridges)
    group = flow.cycle.phase_bin(steps, PHASES)
    phases_deg = pd.Series(np.arange(PHASES) * 360 / PHASES, name="phase_deg")
    table, profiles = grouped_profiles(flow, steps, group, phases_deg)
    duration = np.bincount(group, steps.duration, PHASES)
    means = {"phase_deg": phases_deg, "steps": np.bincount(group, minlength=PHASES)}
    for axis, shift_um in zip("xyz", steps.shift_um.T, strict=True):
        means[f"v{axis}_um_s"] = np.bincount(group, shift_um, PHASES) / np.where(duration > 0, duration, np.nan)
    return pd.concat([pd.DataFrame(means), table], axis=1), profiles, {"frequency_hz": flow.cycle.frequency}
