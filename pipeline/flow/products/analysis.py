"""Gathers every flow product from a stream of tracked frames."""

from copy import deepcopy

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ....rig import POSITION, Detections, HoloflowError
from ...measures import time_of, was_counted
from .blocks import Blocks, TrackSample
from .census import Census
from .channel import Channel, describe_flow, grouped_profiles, phase_tables, section_table, with_speeds
from .grid import VelocityGrid, smooth_field
from .motion import (
    Diffusion,
    FlowField,
    MeanSquaredDisplacement,
    TrackTable,
    is_swimming,
    separate_flow,
    smoothed_paths,
    swimming_summary,
)
from .populations import distribution, kind_of, kinds_table, size_summary
from .report import FlowReport
from .results import complete_summary
from .series import TimeSeries
from .statistics import Estimate, ratio
from .steps import Steps, track_of

# A block is long enough to tell stuck beads from slow ones, and small enough to sort in little memory.
LEAST_BLOCK_FRAMES, MOST_BLOCK_FRAMES, BLOCK_ROWS = 12, 16_384, 400_000
CELLS = (8, 8, 16)
LAYERS = 32
MOST_CELLS = 1_000_000
MOST_TRACKS = 100_000
MOST_WINDOW = 999
EVERYWHERE = ((-np.inf, np.inf),) * 3


class FlowAnalysis:
    """Give it each frame's detections in order, and ask for a report at any time.

    `view_um` and `region_um` are the least and most x, y and z that the camera sees, and that should count.
    Times are in seconds, or in frames where the frames have no times. `period` is that of the time series.
    `channel` declares the channel's shape. `smooth` asks for paths that are smoothed over so many frames.
    Memory is bounded unless there are paths: past `most_tracks`, the table of tracks holds a random choice of them.
    `in_table` says that the view is only the box around the particles.
    """

    def __init__(
        self,
        view_um: ArrayLike,
        region_um: ArrayLike = EVERYWHERE,
        cells: tuple[int, int, int] = CELLS,
        period: float | None = None,
        *,
        channel: Channel | None = None,
        smooth: int | None = None,
        most_tracks: float = MOST_TRACKS,
        in_table: bool = False,
    ) -> None:
        view, region = np.asarray(view_um, float), np.asarray(region_um, float)
        bounds_um = np.column_stack([np.maximum(view, region)[:, 0], np.minimum(view, region)[:, 1]])
        for axis, (low, high), (least, most) in zip("xyz", bounds_um, view, strict=True):
            if not high - low > 5e-4:
                raise HoloflowError(f"The region holds nothing: {axis} runs from {least:g} to {most:g} µm in the view")
        if min(cells) < 1 or np.prod(cells, dtype=float) > MOST_CELLS:
            raise HoloflowError(f"The grid needs at least 1 cell on each axis, and at most {MOST_CELLS:,} in all")
        if period is not None and not 1e-9 < period < np.inf:
            raise HoloflowError(f"The period of the time series must be a positive time, not {period:g}")
        if smooth is not None and not (3 <= smooth <= MOST_WINDOW and smooth % 2):
            raise HoloflowError(
                f"Paths are smoothed over an odd number of frames from 3 to {MOST_WINDOW}, not {smooth}"
            )
        self._limits_um, self._in_table = region if in_table else bounds_um, in_table
        self._channel, self._smooth = channel, smooth
        self._pending: list[Detections] = []
        self._pending_rows = 0
        self._timed, self._interval = True, 1.0
        self._flow: FlowField | None = None  # of the last block
        self._blocks, self._sample = Blocks(region), TrackSample()
        self._census, self._series = Census(), TimeSeries(period)
        self._field, self._layers, self._mean = (VelocityGrid(bounds_um, n) for n in (cells, (1, 1, LAYERS), (1, 1, 1)))
        self._diffusion, self._msd, self._tracks = Diffusion(), MeanSquaredDisplacement(), TrackTable(most_tracks)
        self._paths: list[pd.DataFrame] = []

    def add(self, found: Detections) -> None:
        """Take in the next frame."""
        self._pending.append(found)
        self._pending_rows += len(found.particles)
        if len(self._pending) >= (LEAST_BLOCK_FRAMES if self._pending_rows >= BLOCK_ROWS else MOST_BLOCK_FRAMES):
            self._take_block()

    def report(self) -> FlowReport:
        """Return the products of all frames so far. Asking changes no later report."""
        unchanging = [*self._pending, *self._paths]
        whole = deepcopy(self, {id(each): each for each in unchanging})
        if whole._pending:
            whole._take_block()
        if not (whole._census.steps or (whole._census.free_rows and (whole._sample.rows()["diameter_um"] > 0).any())):
            raise HoloflowError("There is no flow to analyse: no free particle was tracked from one frame to another")
        report = whole._report()
        return report if whole._timed else report.per_frame()

    def _take_block(self) -> None:
        usual_count = self._pending_rows / max(sum(len(found.particles) > 0 for found in self._pending), 1)
        frames = [found for found in self._pending if was_counted(found, usual_count)]
        self._census.uncounted_frames += len(self._pending) - len(frames)
        self._pending, self._pending_rows = [], 0
        if not frames:
            return
        times = np.array([time_of(found) for found in frames], float)
        gaps = np.diff(times)
        if not self._census.frames:
            self._timed = frames[0].time_s is not None
            self._interval = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1.0
        block = self._blocks.cut(frames)
        steps = own = block.steps
        diffusion_terms = np.zeros((0, 2))
        if len(steps.run):
            self._flow, own = separate_flow(steps, self._flow)
            diffusion_terms = self._diffusion.add(steps, own, self._flow)
            for gathering in (self._field, self._layers, self._mean):
                gathering.add(steps)
            self._msd.add(own)
        self._sample.add(block)
        self._census.add(frames, block)
        self._series.add(times, self._interval, block, diffusion_terms)
        self._tracks.add(block, own, diffusion_terms)
        if self._smooth:
            self._paths.append(smoothed_paths(block, self._smooth))

    def _report(self) -> FlowReport:
        rows, census, diffusion = self._sample.rows(), self._census, self._diffusion
        steps = Steps.between(rows, track_of(rows), self._limits_um if self._in_table else np.array(EVERYWHERE))
        field, own = (
            separate_flow(steps, self._flow, census.blocks > 1, errors=True) if len(steps.run) else (None, steps)
        )
        swims = bool(field) and is_swimming(steps, own)
        flow = describe_flow(rows, steps, field, swims, self._limits_um, self._in_table, self._channel)
        steps = steps.plausible() if field else steps

        volume_ul, per_frame = flow.fluid.volume_ul(flow.sections), census.per_frame()
        concentration = per_frame.value / volume_ul.value
        error = np.hypot(per_frame.error, concentration * volume_ul.error) / volume_ul.value
        tracks = self._tracks.table(diffusion.is_measured, swims)
        tracks["kind"] = kind_of(tracks)
        durations = tracks["duration_s"].to_numpy() * tracks["speed_um_s"].notna().to_numpy()
        mean = self._mean.table().iloc[0]
        filled_um = flow.sections[0].chord(1)[0].clip(*flow.fluid.occupancy.extent_um[2])
        phase, phase_profiles, summary = phase_tables(flow, steps)
        summary |= flow.quantities | size_summary(tracks)
        summary |= {f"mean_v{a}_um_s": Estimate(mean[f"v{a}_um_s"], mean[f"v{a}_error_um_s"]) for a in "xyz"}
        summary |= {
            "mean_speed_um_s": ratio(
                np.nan_to_num(tracks["speed_um_s"]) * durations, durations, np.arange(len(tracks))
            ),
            "diffusion_um2_s": diffusion.estimate(),
            "concentration_per_ul": Estimate(concentration, float(error)),
            "particles": per_frame,
            "wetted_volume_ul": volume_ul,
            "filled_z_min_um": Estimate(float(filled_um[0])),
            "filled_z_max_um": Estimate(float(filled_um[1])),
            "stuck_beads": Estimate(len(census.stuck())),
            "frames": Estimate(census.frames),
            "steps": Estimate(census.steps),
        }
        notes = [*flow.notes(), diffusion.note()]
        if bent := " and ".join(self._msd.bent_axes()):
            notes.append(f"The MSD in {bent} is not straight: walls, swimming or leftover flow act there too.")
        if field and swims:
            swimming, note = swimming_summary(own, field, tracks)
            summary, notes = summary | swimming, [*notes, note]

        series = self._series.table(volume_ul.value, diffusion.is_measured)
        period = np.searchsorted(series.index, self._series.period_of(steps.time))
        quantities, profiles = grouped_profiles(flow, steps, period, pd.Series(series["time_s"]))
        cells, some = self._field.table("mean_"), steps.thinned(100_000)
        xyz_um = cells[list(POSITION)].to_numpy()
        layers = self._layers.table().drop(columns=["x_um", "y_um"])
        return FlowReport(
            kind=flow.kind,
            summary=complete_summary(summary),
            notes=notes + census.notes(),
            field=pd.concat([cells, smooth_field(field, xyz_um, flow.fluid.holds(xyz_um, flow.sections[0]))], axis=1),
            profile=with_speeds(layers, flow, some, self._layers.cell_of(some.midpoint_um)),
            msd=self._msd.table(),
            series=pd.concat([series.reset_index(drop=True), quantities], axis=1),
            stuck=census.stuck(),
            cells=self._field.cells,
            channel=flow.sections[0].name,
            section=section_table(flow),
            series_profiles=profiles,
            phase=phase,
            phase_profiles=phase_profiles,
            tracks=tracks,
            paths=pd.concat(self._paths, ignore_index=True) if self._paths else pd.DataFrame(),
            speeds=distribution(tracks, "swimming_speed_um_s" if swims else "speed_um_s", concentration, False),
            sizes=distribution(tracks, "diameter_um", concentration, True),
            kinds=kinds_table(tracks, concentration),
        )
