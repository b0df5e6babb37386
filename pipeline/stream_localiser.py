"""The one path from frames to detections, which live, replay, `locate` and the API all take."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ..rig import Frame, Record, Rig, Setup, StampedFrame, has_picture
from .measures import next_track
from .warm_start import WarmStart

if TYPE_CHECKING:
    from ..acquisition.files import Inputs


@dataclass(frozen=True)
class LocaliserInputs:
    """What a localiser starts from. Estimates are made from `preview`."""

    rig: Rig
    preview: Sequence[Frame]
    background: np.ndarray | None
    known: WarmStart | None = None

    @classmethod
    def in_film(cls, inputs: "Inputs", shot: StampedFrame) -> "LocaliserInputs":
        """Return the inputs for the epoch of a film that this frame belongs to."""
        return cls(inputs.rig, inputs.film.of_epoch(shot.epoch), inputs.background_of(shot.epoch))


def weights_sha256(rig: Rig) -> str:
    """Return the hash of the network's weights that a rig uses."""
    from .. import models  # here, so that stages that only pass records on never load PyTorch

    return models.weights_sha256(models.weights_of(rig))


class StreamLocaliser:
    """Each epoch gets a new localiser, whose tracks are numbered on from those of the last."""

    def __init__(
        self, scene_of: Callable[[StampedFrame], LocaliserInputs], fit: bool, device: str, first_track: int = 0
    ) -> None:
        from .localiser import Localiser

        self._scene_of, self._fit = scene_of, fit
        self._start = partial(Localiser, fit=fit, device=device)
        self._localiser: Localiser | None = None
        self._epoch, self._told, self._weights_sha256 = 0, None, ""
        self._first_track = self._next_track = first_track

    @property
    def is_sure(self) -> bool:
        """Whether the localiser's estimate rests on particles that it has seen."""
        return bool(self._localiser and self._localiser.estimator.current.sure)

    def repeat_setup(self) -> None:
        """Lead the next frame with a setup, though nothing has changed."""
        self._told = None

    def __call__(self, record: Record) -> list[Record]:
        """Return a frame with its detections, led by a setup whenever that changes. Other records pass through."""
        if not (isinstance(record, Frame) and has_picture(record)):
            return [record]
        shot = StampedFrame.of(record)
        if self._localiser is None or shot.epoch != self._epoch:
            scene = self._scene_of(shot)
            self._localiser = self._start(scene.rig, scene.preview, scene.background, known=scene.known)
            self._epoch, self._told, self._first_track = shot.epoch, None, self._next_track
            self._weights_sha256 = weights_sha256(scene.rig)
        localiser = self._localiser
        found = localiser(shot)
        found.particles["particle"] += self._first_track
        self._next_track = next_track(found, self._next_track)
        estimate, notes = localiser.estimator.current, localiser.notes
        if self._told == (state := (localiser.rig, estimate.model, localiser.background_renewals, notes)):
            return [shot, found]
        self._told = state
        setup = Setup(
            shot.number,
            localiser.rig,
            localiser.background.copy(),
            localiser.background_kind,
            self._fit,
            localiser.device,
            notes,
            shot.epoch,
            self._weights_sha256,
            estimate.model,
            estimate.aberration_error_rad,
        )
        return [setup, shot, found]


def localise(
    records: Iterable[Record],
    scene_of: Callable[[StampedFrame], LocaliserInputs],
    fit: bool,
    device: str,
    first_track: int = 0,
) -> Iterator[Record]:
    """Yield the records, as `StreamLocaliser` completes them."""
    yield from chain.from_iterable(map(StreamLocaliser(scene_of, fit, device, first_track), records))


def localise_film(inputs: "Inputs", fit: bool, device: str) -> Iterator[Record]:
    """Yield all the records of a film, with the setups and detections among them."""
    records = chain.from_iterable(inputs.film.read_ahead(range(len(inputs.film))))
    return localise(records, lambda shot: LocaliserInputs.in_film(inputs, shot), fit, device)
