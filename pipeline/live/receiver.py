"""Receives the localiser's next frame while it is still fitting the last."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from ...rig import Record, StampedFrame
from ...rig.transport import TICK_S

HEAD_START = 0.7  # of the last fit's time, after which the next frame is fetched


class FrameReceiver:
    """Yields frames that another thread has taken from `batches`.

    Live, a frame that waits is replaced by each newer one, so fetching ahead adds no delay. It begins only near the
    expected end of a fit, which spares the copies of frames that would be skipped. With `skips` off every frame comes.
    """

    def __init__(self, batches: Iterable[list[Record]], skips: bool) -> None:
        self._batches, self._skips = batches, skips
        self._changed, self._receiving = threading.Condition(), Future[None]()
        self._ready: StampedFrame | None = None
        self._fetch_at_s = 0.0

    def __iter__(self) -> Iterator[StampedFrame | None]:
        """Yield each frame, and None at every tick for which there is none."""
        threading.Thread(target=self._run, daemon=True).start()
        fit_s = math.inf  # the first frame is acknowledged only when it is done, which a simulated camera waits for
        while True:
            with self._changed:
                self._fetch_at_s = 0.0
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._ready or self._receiving.done(), TICK_S)
                frame, self._ready, start_s = self._ready, None, time.monotonic()
                if not frame and self._receiving.done():
                    return self._receiving.result()
                if frame:
                    self._fetch_at_s = start_s + (HEAD_START * fit_s if self._skips or math.isinf(fit_s) else 0)
                    self._changed.notify_all()
            yield frame
            fit_s = time.monotonic() - start_s if frame else fit_s

    def _run(self) -> None:
        try:
            for frame in (each for batch in self._batches for each in batch if isinstance(each, StampedFrame)):
                self._hand_over(frame)
            self._receiving.set_result(None)
        except Exception as error:
            self._receiving.set_exception(error)

    def _hand_over(self, frame: StampedFrame) -> None:
        with self._changed:
            is_awaited, self._ready = self._fetch_at_s == 0, frame
            self._changed.notify_all()
            if is_awaited or not self._skips:
                self._changed.wait_for(lambda: self._ready is None)
            while (early_s := self._fetch_at_s - time.monotonic()) > 0:
                self._changed.wait(min(early_s, 1))
