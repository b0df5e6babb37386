"""The main flow products of a run, gathered as it goes."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Self

from threadpoolctl import threadpool_limits

from ..pipeline.measures import origin_of
from ..rig import Detections, Event, HoloflowError, Record, Setup
from .terminal import warn

if TYPE_CHECKING:
    from ..pipeline.flow.products import FlowAnalysis

WAITING_FRAMES = 512


class FlowSummary:
    """Analyses a run as `holoflow analyze` would, since the camera's region last changed.

    It has its own thread, and leaves frames out when that falls behind.
    """

    def __init__(self) -> None:
        self._analysis: FlowAnalysis | None = None
        self._view: object = None
        self._origins: dict[int, tuple[int, int]] = {}  # by the frame from which each holds
        self._frame = -1
        self._worker = ThreadPoolExecutor(max_workers=1)
        self._waiting: deque[Future[None]] = deque(maxlen=WAITING_FRAMES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._worker.shutdown(cancel_futures=bool(error_type))

    def take(self, record: Record) -> None:
        """Take in the run's next record, without waiting."""
        if isinstance(record, Event) and (origin := origin_of(record)):
            self._origins = self._origins | {record.frame: origin}
        has_room = len(self._waiting) < WAITING_FRAMES or self._waiting[0].done()
        if isinstance(record, Setup) or (isinstance(record, Detections) and has_room):
            self._waiting.append(self._worker.submit(self._add, record))

    def _add(self, record: Setup | Detections) -> None:
        from ..pipeline.flow.products import FlowAnalysis, view_um  # slow to import

        try:
            if isinstance(record, Setup):
                origins = [origin for frame, origin in self._origins.items() if frame <= record.frame]
                view = record.background.shape, origins[-1:]
                if view != self._view:
                    threadpool_limits(1)  # idle threads of the numerical libraries would spin, and starve the localiser
                    self._view, self._analysis = view, FlowAnalysis(view_um(record.rig, record.background.shape))
            elif self._analysis and record.frame > self._frame:  # each frame once
                self._frame = record.frame
                self._analysis.add(record)
        except Exception as error:  # no summary is worth ending an experiment for
            self._analysis = None
            warn(f"The run goes on without its summary of the flow: {error!r}")

    def line(self) -> str | None:
        """Return the summary, once the run has ended, or None if nothing was tracked."""
        try:
            report = self._analysis and self._analysis.report()
        except HoloflowError:  # nothing was tracked
            return None
        if not report:
            return None
        unit, values = report.time_unit, {name: each.value for name, each in report.summary.items()}
        speeds = {f"{kind} speed": values[f"{kind}_speed_um_{unit}"] for kind in ("mean", "peak")}
        known = [f"{name} {value:.3g} µm/{unit}" for name, value in speeds.items() if math.isfinite(value)]
        return ", ".join([f"Flow: {values['concentration_per_ul']:,.0f} particles per µL", *known])
