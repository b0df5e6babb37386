"""The main flow products of a run, gathered as it goes."""

import math
from typing import TYPE_CHECKING

from ..rig import Detections, HoloflowError, Record, Setup
from .terminal import warn

if TYPE_CHECKING:
    from ..pipeline.flow.products import FlowAnalysis


class FlowSummary:
    """It begins afresh when the view changes. It works in the supervisor's process, so no frame waits for it."""

    def __init__(self) -> None:
        self._analysis: FlowAnalysis | None = None
        self._shape: tuple[int, ...] = ()
        self._frame = -1

    def take(self, record: Record) -> None:
        try:
            self._take(record)
        except Exception as error:  # no summary is worth ending an experiment for
            self._analysis = None
            warn(f"The run goes on without its summary of the flow: {error!r}")

    def _take(self, record: Record) -> None:
        if isinstance(record, Setup) and record.background.shape != self._shape:
            from ..pipeline.flow.products import FlowAnalysis, view_um  # slow to import

            self._shape = record.background.shape
            self._analysis = FlowAnalysis(view_um(record.rig, self._shape))
        elif isinstance(record, Detections) and self._analysis and record.frame > self._frame:  # each frame once
            self._frame = record.frame
            self._analysis.add(record)

    def line(self) -> str | None:
        try:
            report = self._analysis and self._analysis.report()
        except HoloflowError:  # nothing was tracked
            return None
        if not report:
            return None
        unit, values = report.time_unit, {name: each.value for name, each in report.summary.items()}
        speed = math.hypot(*(values[f"mean_v{axis}_um_{unit}"] for axis in "xyz"))
        peak = values[f"peak_speed_um_{unit}"]
        line = f"Flow: {values['concentration_per_ul']:,.0f} particles per µL, mean speed {speed:.3g} µm/{unit}"
        return f"{line}, peak speed {peak:.3g} µm/{unit}" if math.isfinite(peak) else line
