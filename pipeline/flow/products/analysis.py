"""Gathers every flow product from a stream of tracked frames."""

from copy import deepcopy

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from ....rig import Detections, HoloflowError
from ...measures import time_of
from .blocks import Blocks
from .census import Census
from .channel import NOTES, fit_channel, speed_of
from .diffusion import MeanSquaredDisplacement, bent_axes, estimator
from .drift import without_drift
from .field import VelocityGrid
from .moments import MOTION, SPREAD, DepthScale, clusters, motion_records, spread_records
from .report import FlowReport
from .series import Series
from .sums import Estimate, Sums

# A block is long enough to tell stuck beads from slow ones, and small enough to sort in little memory.
BLOCK_FRAMES, LEAST_BLOCK_FRAMES, BLOCK_ROWS = 128, 12, 200_000
CELLS = (8, 8, 16)
LAYERS = 32
MOST_CELLS = 1_000_000
EVERYWHERE = ((-np.inf, np.inf),) * 3
CHANNEL_QUANTITIES = (
    "direction_deg",
    "peak_speed_um_s",
    "flow_rate_um2_s",
    "wall_shear_rate_per_s",
    "near_wall_z_um",
    "far_wall_z_um",
)


class FlowAnalysis:
    """Give it each frame's detections in order, and ask for a report at any time.

    `view_um` and `region_um` are the least and most x, y and z that the camera sees, and that should count.
    Times are in seconds, or in frames where the frames have no times. `period` is that of the time series.
    """

    def __init__(
        self,
        view_um: ArrayLike,
        region_um: ArrayLike = EVERYWHERE,
        cells: tuple[int, int, int] = CELLS,
        period: float | None = None,
    ) -> None:
        view, region = np.asarray(view_um, float), np.asarray(region_um, float)
        bounds_um = np.column_stack([np.maximum(view, region)[:, 0], np.minimum(view, region)[:, 1]])
        for axis, (low, high), (least, most) in zip("xyz", bounds_um, view, strict=True):
            if not low < high:
                raise HoloflowError(f"The region holds nothing: {axis} runs from {least:g} to {most:g} µm in the view")
        if min(cells) < 1 or np.prod(cells, dtype=float) > MOST_CELLS:
            raise HoloflowError(f"The grid needs at least 1 cell on each axis, and at most {MOST_CELLS:,} in all")
        if period is not None and not 1e-9 < period < np.inf:
            raise HoloflowError(f"The period of the time series must be a positive time, not {period:g}")
        self._pending: list[Detections] = []
        self._pending_rows = 0
        self._timed, self._interval = True, 1.0
        self._scale = DepthScale(bounds_um[2].mean(), np.ptp(bounds_um[2]) / 2)
        self._blocks, self._census, self._series = Blocks(region), Census(bounds_um), Series(period)
        self._field, self._layers, self._mean = (VelocityGrid(bounds_um, n) for n in (cells, (1, 1, LAYERS), (1, 1, 1)))
        self._motion, self._spread, self._msd = Sums(MOTION), Sums(SPREAD), MeanSquaredDisplacement()

    def add(self, found: Detections) -> None:
        self._pending.append(found)
        self._pending_rows += len(found.particles)
        if len(self._pending) >= (LEAST_BLOCK_FRAMES if self._pending_rows >= BLOCK_ROWS else BLOCK_FRAMES):
            self._digest()

    def report(self) -> FlowReport:
        """The products of all frames so far. Asking changes no later report."""
        whole = deepcopy(self)
        if whole._pending:
            whole._digest()
        if not whole._census.steps:
            raise HoloflowError("There is no flow to analyse: no free particle was tracked from one frame to another")
        return whole._report()

    def _digest(self) -> None:
        frames, self._pending, self._pending_rows = self._pending, [], 0
        times = np.array([time_of(found) for found in frames], float)
        gaps = np.diff(times)
        if not self._census.frames and (gaps > 0).any():
            self._timed, self._interval = frames[0].time_s is not None, float(np.median(gaps[gaps > 0]))
        block = self._blocks.cut(frames)
        self._census.add(frames, block)
        self._series.add_frames(times, block.free_times, self._interval)

        steps, records = block.steps, motion_records(block.steps, self._scale)
        for grid in (self._field, self._layers, self._mean):
            grid.add(steps)
        self._motion.add(records, clusters(steps))
        self._series.add_motion(steps, records)

        steps = without_drift(steps)
        records = spread_records(steps)
        self._msd.add(steps)
        self._spread.add(records, clusters(steps))
        self._series.add_spread(steps, records)

    def _report(self) -> FlowReport:
        census, profile, msd = self._census, self._layers.table().drop(columns=["x_um", "y_um"]), self._msd.table()
        filled_um, volume_ul, per_frame, stuck = (
            census.filled_um(),
            census.volume_ul(),
            census.per_frame(),
            census.stuck(),
        )
        channel = fit_channel(self._motion, self._scale, profile, filled_um)
        axes, diffusion = estimator(channel, self._motion.total, self._spread.total, self._interval)
        coefficient = self._spread.estimate(diffusion)

        summary = {name: channel.quantities.get(name, Estimate()) for name in CHANNEL_QUANTITIES}
        mean = self._mean.table().iloc[0]
        summary |= {f"mean_v{a}_um_s": Estimate(mean[f"v{a}_um_s"], mean[f"v{a}_error_um_s"]) for a in "xyz"}
        summary |= {
            "diffusion_um2_s": coefficient if np.isfinite(coefficient.error) else Estimate(),
            "concentration_per_ul": Estimate(per_frame.value / volume_ul, per_frame.error / volume_ul),
            "particles": per_frame,
            "filled_z_min_um": Estimate(float(filled_um[0])),
            "filled_z_max_um": Estimate(float(filled_um[1])),
            "stuck_beads": Estimate(len(stuck)),
            "frames": Estimate(census.frames),
            "steps": Estimate(census.steps),
        }
        notes = [NOTES[channel.kind], f"Diffusion is measured {axes}."]
        if bent := " and ".join(bent_axes(msd)):
            notes.append(f"The MSD in {bent} is not straight: walls, swimming or leftover flow act there too.")
        if census.doubted_frames:
            notes.append(f"The localiser left a note on {census.doubted_frames} of the {census.frames} frames.")

        speed = np.full((2, LAYERS), np.nan) if channel.along is None else speed_of(profile, channel.along)
        profile["speed_um_s"], profile["speed_error_um_s"] = speed
        shape = Polynomial([np.nan] if channel.shape is None else channel.shape)
        profile["fitted_speed_um_s"] = shape(self._scale.scaled(profile["mean_z_um"].to_numpy()))
        series = self._series.table(channel, diffusion, volume_ul)
        report = FlowReport(
            channel.kind, summary, notes, self._field.table(), profile, msd, series, stuck, self._field.cells
        )
        return report if self._timed else report.per_frame()
