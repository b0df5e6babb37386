"""The ways in which the window shows a frame, as arrays. Those that need optics are computed in the background."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..rig import Rig, at_full_scale
from .run_state import Shown
from .view import grey_levels

if TYPE_CHECKING:
    from .waves import Waves

VIEWS = ("Raw", "Normalised", "Residual", "Refocused")
COMPUTED = VIEWS[2:]
FOCUS_LEVEL = 8  # times the mean amplitude, which is drawn white


class ViewRequest(NamedTuple):
    """A frame, one of `VIEWS`, and the depth if that is "Refocused"."""

    shown: Shown
    view: str
    z_um: float | None = None


class HologramView(NamedTuple):
    """A picture of the whole field of view, at any resolution."""

    request: ViewRequest
    values: np.ndarray  # (rows, columns)
    levels: tuple[float, float]  # the values to draw as black and as white
    saturated: np.ndarray | None = None  # a mask like `values`, if any pixel is


class ViewMaker:
    """Makes one view at a time, and passes over the requests that come meanwhile."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._under_way: Future[HologramView] | None = None
        self._asked: ViewRequest | None = None
        self._waves: tuple[Rig, tuple[int, ...], Waves] | None = None

    def poll(self, request: ViewRequest) -> HologramView | None:
        """Return a view that is new since the last call, which for a computed one may be of an earlier request."""
        if request.view not in COMPUTED:
            is_new, self._asked = request != self._asked, request
            return _plain(request) if is_new else None
        finished = None
        if self._under_way and self._under_way.done():
            done, self._under_way = self._under_way, None
            finished = done.result()
        if not self._under_way and request != self._asked:
            self._asked, self._under_way = request, self._thread.submit(self._compute, request)
        return finished if finished and finished.request.view == request.view else None

    def _compute(self, request: ViewRequest) -> HologramView:
        from .waves import Waves  # slow to import

        shown, flat = request.shown, request.shown.flat()
        if not self._waves or self._waves[0] is not shown.rig or self._waves[1] != flat.shape:
            self._waves = shown.rig, flat.shape, Waves(shown.rig, flat.shape)
        if request.z_um is not None:
            amplitude = self._waves[2].refocused(flat, request.z_um)
            return HologramView(request, amplitude, (0, max(FOCUS_LEVEL * float(amplitude.mean()), 1e-6)))
        flat /= flat.mean() or 1  # the residual keeps the frame's grey scale, so that a good fit looks blank
        subtract = self._waves[2].residual_of_spheres if shown.model == "spheres" else self._waves[2].residual
        return HologramView(request, subtract(flat, shown.found.particles), grey_levels(flat))


def _plain(request: ViewRequest) -> HologramView:
    pixels = request.shown.frame.pixels
    values = pixels if request.view == "Raw" else request.shown.flat()
    saturated = at_full_scale(pixels)
    return HologramView(request, values, grey_levels(values), saturated if saturated.any() else None)


def along_line(values: np.ndarray, bounds_um: np.ndarray, ends_um: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return distances in µm from the first of the (2, 2) ends, and the picture's nearest values there.

    `bounds_um` holds the picture's least and greatest x, and then y. Points outside it are left out.
    """
    size = np.array(values.shape[::-1])
    ends = (ends_um - bounds_um[:2, 0]) / np.ptp(bounds_um[:2], axis=1) * size
    shares = np.linspace(0, 1, int(min(abs(ends[1] - ends[0]).max(), 4 * size.max())) + 1)
    places = np.floor(ends[0] + shares[:, None] * (ends[1] - ends[0])).astype(int)
    inside = ((places >= 0) & (places < size)).all(axis=1)
    return shares[inside] * np.linalg.norm(ends_um[1] - ends_um[0]), values[places[inside, 1], places[inside, 0]]
