"""The main flow products of a run, gathered as it goes."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from threadpoolctl import threadpool_limits

from ..rig import Detections, HoloflowError, Record, Setup
from .terminal import warn

if TYPE_CHECKING:
    from ..pipeline.flow.products import FlowAnalysis

WAITING_FRAMES = 512


class FlowSummary:
    """It begins afresh when the view changes. It has its own thread, and leaves frames out when that falls behind."""

    def __init__(self) -> None:
        self._analysis: FlowAnalysis | None = None
        self._shape: tuple[int, ...] = ()
        self._frame = -1
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._waiting: deque[Future[None]] = deque(maxlen=WAITING_FRAMES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._worker.shutdown(cancel_futures=bool(error_type))

    def take(self, record: Record) -> None:
        has_room = len(self._waiting) < WAITING_FRAMES or self._waiting[0].done()
        if isinstance(record, Setup) or (isinstance(record, Detections) and has_room):
            self._waiting.append(self._worker.submit(self._add, record))

    def _add(self, record: Setup | Detections) -> None:
        from ..pipeline.flow.products import FlowAnalysis, view_um  # slow to import

        try:
            if isinstance(record, Setup) and record.background.shape != self._shape:
                threadpool_limits(1)  # idle threads of the numerical libraries would spin, and starve the localiser
                self._shape = record.background.shape
                self._analysis = FlowAnalysis(view_um(record.rig, self._shape))
            elif isinstance(record, Detections) and self._analysis and record.frame > self._frame:  # each frame once
                self._frame = record.frame
                self._analysis.add(record)
        except Exception as error:  # no summary is worth ending an experiment for
            self._analysis = None
            warn(f"The run goes on without its summary of the flow: {error!r}")

    def line(self) -> str | None:
        """Once it is closed."""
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
